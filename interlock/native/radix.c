/* Base64 and its like, decoded at every alignment. radix.py says what each function does. */
#include "native.h"
#include "regions.h"
#include "signs.h"

/* ---- What is kept of decoded bytes: text, and the places where a container may start ---- */

enum { TELLING = 128, ZERO_GROUP = 253, SKIP = 254, BREAK = 255, MAX_ALPHABETS = 20, PAD = 8, FEW_BYTES = 256 };
enum { MIN_TEXT = 8, MIN_LAYER = 12, MIN_TOKEN = 14, MAX_LEAD = 48, PERIOD = 60, ZLIB_MAGIC = FIRST_MAGIC };

typedef struct { int family, base, group, width, shortest, glanced; u8 values[256]; } Alphabet;
typedef struct { size_t symbol, unbroken; } Start;
typedef struct { Py_ssize_t reading, from, size, offset, kind; } Packed;

/* One call's results and scratch space. A reading is an alphabet's number times two, plus one if read backwards. */
typedef struct {
    const Signs *signs;
    List texts[4 * MAX_ALPHABETS], packed, kept, symbols, starts, bytes;
    int reading;
    Py_ssize_t kept_at; /* where the bytes now being sifted are in `kept`, or -1 */
} Work;

static void keep_packed(Work *work, const u8 *bytes, size_t size, size_t offset, int kind) {
    if (work->kept_at < 0) {
        work->kept_at = work->kept.size;
        append(&work->kept, bytes, size);
    }
    append(&work->packed, &(Packed){work->reading, work->kept_at, size, offset, kind}, sizeof(Packed));
}

static inline bool is_ascii_text(u8 c) { return ((u8)(c - 32) < 95) | ((u8)(c - 9) < 5) | !c; }

static bool IS_TEXT[256];

/* The length of the text character at `at`, or 0. */
static inline size_t character_length(const u8 *bytes, size_t at, size_t size) {
    u8 c = bytes[at];
    if (c < 0xC2 || c > 0xF4) return is_ascii_text(c);
    size_t length = 2 + (c >= 0xE0) + (c >= 0xF0);
    for (size_t k = 1; k < length; k++)
        if (at + k >= size || (bytes[at + k] & 0xC0) != 0x80) return 0;
    return length;
}

static void keep_line(Work *work, const u8 *line, size_t length) {
    if (length < MIN_TEXT) return;
    List *text = work->texts + 2 * work->reading + (length < MIN_LAYER);
    if (length > 4 * PERIOD && !memcmp(line + PERIOD, line + 2 * PERIOD, length - 3 * PERIOD)) {
        append(text, line, 2 * PERIOD);
        line += length - 2 * PERIOD, length = 2 * PERIOD;
    }
    append(text, line, length);
    append(text, "\n", 1);
}

static size_t keep_text(Work *work, const u8 *bytes, size_t size, size_t floor, size_t start) {
    size_t end = start, length;
    while (end < size && (length = character_length(bytes, end, size))) end += length;
    for (length = 1; length <= 4 && start >= floor + length; length++)
        if (character_length(bytes, start - length, start) == length) start -= length, length = 0;
    keep_line(work, bytes + start, end - start);
    return end;
}

static WIDE void sift(Work *work, const u8 *bytes, size_t size) {
    const Signs *signs = work->signs;
    size_t text_end = 0;
    u64 found = 0;
    work->kept_at = -1;
    if (size < FEW_BYTES && !may_hold_sign(signs, bytes, size)) return;
    for (size_t at = 0; at < size;) {
        size_t stop = at < text_end ? text_end : size;
        at = next_sign(signs, bytes, size, at, stop, at < text_end, &found);
        if (at == stop) continue;
        if (found & ~signs->magic) text_end = keep_text(work, bytes, size, text_end, at);
        for (found &= signs->magic; found; found &= found - 1) {
            int kind = signs->kinds[__builtin_ctzll(found)];
            if (kind != ZLIB_MAGIC || (at + 2 < size && may_be_deflate(bytes + at + 2, size - at - 2)))
                keep_packed(work, bytes, size, at, kind);
        }
        at++;
    }
}

static void try_headless(Work *work, const u8 *bytes, size_t size, size_t offset, size_t unbroken) {
    int formats = offset < size ? formats_at(bytes + offset, size - offset, unbroken) : 0;
    if (formats) keep_packed(work, bytes, size, offset, formats);
}

/* ---- From symbols to bytes ---- */

/* Writes whole groups, and up to eight bytes of slack after them. */
static INLINE void convert(const u8 *restrict symbols, size_t count, u8 *restrict out, int base, int group, int width) {
    for (size_t at = 0; at < count; at += group, out += width) {
        u64 value = 0;
        _Pragma("GCC unroll 8")
        for (int k = 0; k < group; k++) value = value * base + symbols[at + k];
        value = __builtin_bswap64(value << (64 - 8 * width));
        memcpy(out, &value, sizeof value);
    }
}

/* Fills work->symbols from PAD on, and work->starts with the places where a compressed stream could begin. */
static size_t read_symbols(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    u8 *symbols = work->symbols.bytes + PAD;
    size_t count = 0, token = 0, settled = 0;
    bool after_mark = true;
    work->starts.size = 0;
    for (size_t i = 0; i <= size; i++) {
        u8 c = i == size ? 0 : run[backwards ? size - 1 - i : i], value = i == size ? SKIP : alphabet->values[c];
        if (RARELY(value == SKIP)) {
            Start *starts = (Start *)work->starts.bytes;
            size_t total = COUNT(work->starts, Start);
            for (; settled < total && (!settled || count - starts[settled].symbol >= MIN_TOKEN); settled++)
                starts[settled].unbroken = count - starts[settled].symbol;
            work->starts.size = settled * sizeof(Start);
            token = count, after_mark = true;
            continue;
        }
        if (count - token <= MAX_LEAD) {
            if (after_mark) append(&work->starts, &(Start){count, 0}, sizeof(Start));
            after_mark = !is_alnum(c);
        }
        if (RARELY(value == ZERO_GROUP)) memset(symbols + count, 0, 5), count += 5;
        else symbols[count++] = value & ~TELLING;
    }
    memset(symbols - PAD, 0, PAD);
    memset(symbols + count, alphabet->base == 85 ? 84 : 0, PAD);
    return count;
}

static void decode_groups(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    size_t most = alphabet->base == 85 ? 5 * size : size, group = alphabet->group, width = alphabet->width;
    if (!reserve(&work->symbols, most + 2 * PAD) || !reserve(&work->bytes, most + 4 * PAD)) return;
    size_t count = read_symbols(work, alphabet, run, size, backwards);
    for (size_t shift = 0; shift < group; shift++) {
        const u8 *symbols = work->symbols.bytes + PAD - shift;
        u8 *bytes = work->bytes.bytes;
        size_t cut, length;
#define CONVERT(base, group, width) \
    case base: \
        convert(symbols, count + shift, bytes, base, group, width); \
        cut = (shift * width + group - 1) / group, length = (count + shift) * width / group; \
        break;
        switch (alphabet->base) {
            CONVERT(2, 8, 1) CONVERT(16, 2, 1) CONVERT(32, 8, 5) CONVERT(64, 4, 3) CONVERT(85, 5, 4)
            default: return;
        }
        if (length < cut + MIN_TEXT) continue;
        sift(work, bytes + cut, length - cut);
        for (size_t i = 0; i < COUNT(work->starts, Start); i++) {
            Start start = ((Start *)work->starts.bytes)[i];
            if ((start.symbol + shift) % group == 0)
                try_headless(work, bytes + cut, length - cut, (start.symbol + shift) / group * width - cut, start.unbroken * width / group);
        }
    }
}

static void sift_numbers(Work *work, size_t count) {
    if (count < MIN_TEXT) return;
    sift(work, work->bytes.bytes, count);
    for (size_t offset = 0; offset < 3; offset++) try_headless(work, work->bytes.bytes, count, offset, count);
}

static void decode_numbers(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    if (!reserve(&work->bytes, size)) return;
    size_t count = 0;
    int number = -1;
    for (size_t i = 0; i <= size; i++) {
        u8 value = i == size ? SKIP : alphabet->values[run[backwards ? size - 1 - i : i]];
        if (value != SKIP) {
            number = Py_MIN(256, Py_MAX(number, 0) * alphabet->base + (value & ~TELLING));
            continue;
        }
        if (number == 256) sift_numbers(work, count), count = 0;
        else if (number >= 0) work->bytes.bytes[count++] = number;
        number = -1;
    }
    sift_numbers(work, count);
}

/* ---- A glance at other tokens ---- */

/* In base64 and base32 each symbol fixes some bits, so each reading has a pattern of symbols that all text fits.
 * One shift-and pass tries four readings, in lanes of 16 bits, and only what fits is decoded. */
enum { LANES = 4, LANE_BITS = 16, GLANCE_BLOCK = 512 };
#define LANE_STARTS 0x0001000100010001ull

/* An alphabet and its rot13, each forwards and backwards. */
typedef struct { int number; u64 fits[256], ends; } Glance;

static inline bool is_symbol(u8 value) { return value < ZERO_GROUP; }
static inline bool is_telling(u8 value) { return value >= TELLING && is_symbol(value); }

/* Whether a byte of text can have `value` in its bits from `first` on; bit 0 is the top one. */
static bool text_has_bits(int first, int count, int value) {
    for (int c = 0; c < 128; c++)
        if (is_ascii_text(c) && (c >> (8 - first - count) & ((1 << count) - 1)) == value) return true;
    return false;
}

static bool may_spell_text(const Alphabet *alphabet, int place, int value) {
    int bits = __builtin_ctz(alphabet->base), first = place * bits % 8, here = Py_MIN(bits, 8 - first), rest = bits - here;
    return text_has_bits(first, here, value >> rest) &&
           (place * bits + here >= 8 * MIN_TEXT || text_has_bits(0, rest, value & ((1 << rest) - 1)));
}

static void prepare_glance(Glance *glance, const Alphabet *alphabets, int number) {
    const Alphabet *pair = alphabets + number;
    int span = (MIN_TEXT * pair->group + pair->width - 1) / pair->width;
    *glance = (Glance){.number = number, .ends = LANE_STARTS << (span - 1)};
    for (int place = 0; place < span; place++) {
        bool fits[TELLING] = {0};
        for (int value = 0; value < pair->base; value++) fits[value] = may_spell_text(pair, place, value);
        for (int lane = 0; lane < LANES; lane++)
            for (int c = 0; c < 256; c++) {
                u8 value = pair[lane / 2].values[c];
                if (is_symbol(value) && fits[value & ~TELLING])
                    glance->fits[c] |= 1ull << (lane * LANE_BITS + (lane % 2 ? span - 1 - place : place));
            }
    }
}

/* One lane's view of the symbols. `at` counts in its direction; breaks lie beyond both ends. */
typedef struct { const u8 *first, *values; ptrdiff_t step; } Reader;

/* Decodes the group at `at`. Returns how many bytes it holds, which is fewer where the symbols end. */
static INLINE int read_group(Reader reader, ptrdiff_t at, u8 *out, int base, int group, int width) {
    u64 total = 0;
    int count = 0;
    for (u8 value; count < group && is_symbol(value = reader.values[reader.first[reader.step * (at + count)]]); count++)
        total = total * base + (value & ~TELLING);
    for (int k = count; k < group; k++) total = total * base + (base == 85 ? 84 : 0);
    total = __builtin_bswap64(total << (64 - 8 * width));
    memcpy(out, &total, sizeof total);
    return count * width / group;
}

/* Whether the pattern's own symbols, which are known to be sound, spell text. */
static INLINE bool spells_text(Reader reader, int span, int base, int group, int width) {
    bool text = true;
    _Pragma("GCC unroll 3")
    for (int at = 0, done = 0; done < MIN_TEXT; at += group, done += width) {
        u64 total = 0;
        _Pragma("GCC unroll 8")
        for (int k = at; k < at + group; k++)
            total = total * base + (k < span ? reader.values[reader.first[reader.step * k]] & ~TELLING : 0);
        _Pragma("GCC unroll 5")
        for (int k = 0; k < Py_MIN(width, MIN_TEXT - done); k++) text &= IS_TEXT[(u8)(total >> 8 * (width - 1 - k))];
        if (!text) break;
    }
    return text;
}

static inline int leading_text(const u8 *bytes, int size) {
    int count = 0;
    while (count < size && IS_TEXT[bytes[count]]) count++;
    return count;
}

/* Keeps the whole line round the reader's first group. Its full groups lie at `from` to `to`. */
static void follow_line(Work *work, const Alphabet *alphabet, Reader reader, ptrdiff_t *from, ptrdiff_t *to) {
    int base = alphabet->base, group = alphabet->group, width = alphabet->width, size, kept;
    u8 bytes[8];
    ptrdiff_t at = 0;
    while ((size = read_group(reader, at - group, bytes, base, group, width)) == width && leading_text(bytes, width) == width) at -= group;
    for (kept = 0; size == width && IS_TEXT[bytes[width - 1 - kept]];) kept++;
    work->bytes.size = 0;
    append(&work->bytes, bytes + width - kept, kept);
    for (*from = at;; at += group) {
        size = read_group(reader, at, bytes, base, group, width);
        kept = leading_text(bytes, size);
        append(&work->bytes, bytes, kept);
        if (kept < width) break;
    }
    *to = at;
    keep_line(work, work->bytes.bytes, work->bytes.size);
}

/* Tries the symbols that end at `last`. `covered` holds where the reading's last line ended, for each alignment. */
static INLINE void try_line(Work *work, const Alphabet *alphabet, int reading, const u8 *symbols, ptrdiff_t last,
                            ptrdiff_t *covered, int base, int group, int width) {
    int span = (MIN_TEXT * group + width - 1) / width, backwards = reading % 2;
    ptrdiff_t first = backwards ? last : last - span + 1, from, to;
    Reader reader = {symbols + first, alphabet->values, backwards ? -1 : 1};
    if (first < covered[first % group] || !RARELY(spells_text(reader, span, base, group, width))) return;
    work->reading = reading;
    follow_line(work, alphabet, reader, &from, &to);
    covered[first % group] = backwards ? first - from + 1 : first + to;
}

static INLINE void glance_at(Work *work, const Glance *glance, const Alphabet *pair, const u8 *symbols, size_t size,
                             int base, int group, int width) {
    ptrdiff_t covered[LANES][8] = {{0}};
    u64 state = 0, ends = glance->ends;
    for (size_t block = 0; block < size; block += GLANCE_BLOCK) {
        u64 fitting[GLANCE_BLOCK];
        uint16_t places[GLANCE_BLOCK];
        size_t count = 0;
        _Pragma("GCC unroll 4")
        for (size_t i = 0, stop = Py_MIN(GLANCE_BLOCK, size - block); i < stop; i++) {
            state = (2 * state | LANE_STARTS) & glance->fits[symbols[block + i]];
            fitting[count] = state & ends, places[count] = i, count += (state & ends) != 0;
        }
        for (size_t i = 0; i < count; i++)
            for (u64 lanes = fitting[i]; lanes; lanes &= lanes - 1) {
                int lane = __builtin_ctzll(lanes) / LANE_BITS;
                try_line(work, pair + lane / 2, 2 * glance->number + lane, symbols, block + places[i], covered[lane], base, group, width);
            }
    }
}

/* `symbols` is room for the tokens and PAD more. The PAD bytes before it are no symbols. */
static void glance_over(Work *work, const Glance *glance, const Alphabet *pair, const u8 *tokens, size_t size, u8 *symbols) {
    size_t count = 0, telling = 0;
    while (telling < size && !is_telling(pair->values[tokens[telling]])) telling++;
    if (telling == size) return;
    _Pragma("GCC unroll 4")
    for (size_t i = 0; i < size; i++) symbols[count] = tokens[i], count += pair->values[tokens[i]] != SKIP;
    memset(symbols + count, 0, PAD);
    if (pair->base == 64) glance_at(work, glance, pair, symbols, count, 64, 4, 3);
    else glance_at(work, glance, pair, symbols, count, 32, 8, 5);
}

/* The symbols of base85 say little one at a time. So every group is decoded, in all the
 * alphabets at once: one to each lane of a vector, which the compiler lowers to what the processor has. */
enum { VECTOR_LANES = 8, SPAN85 = 10, HISTORY_BITS = 32, FRESH_BITS = HISTORY_BITS - SPAN85, NO_SYMBOL = 128 };

typedef u32 Lanes __attribute__((vector_size(4 * VECTOR_LANES), aligned(1)));
typedef int8_t LaneBytes __attribute__((vector_size(4 * VECTOR_LANES)));
typedef struct { int count, numbers[VECTOR_LANES]; Lanes values[128]; } Glance85;

static void add_lane(Glance85 *glance, const Alphabet *alphabets, int number) {
    if (glance->count == VECTOR_LANES) return;
    for (int c = 0; c < 128; c++) {
        u8 value = alphabets[number].values[c];
        glance->values[c][glance->count] = is_symbol(value) ? value & ~TELLING : NO_SYMBOL;
    }
    glance->numbers[glance->count++] = number;
}

/* All ones in each lane whose four bytes could be text. Control bytes are weeded out later. */
#define MAY_BE_TEXT(total) ((Lanes)((Lanes)(((LaneBytes)(total) > 31) | ((LaneBytes)((total) & 0xF0F0F0F0) == 0)) == ~0u))

/* `symbols` has PAD bytes that are no symbols before it, and HISTORY_BITS after. */
static WIDE void glance_over_base85(Work *work, const Glance85 *glance, const Alphabet *alphabets, const u8 *symbols, size_t size) {
    ptrdiff_t covered[2 * VECTOR_LANES][8] = {{0}};
    /* Bit k of a history: the group, or the symbol, that ended k places ago was good. */
    Lanes forward = {0}, backward = {0}, sound = {0}, a = {0}, b = {0}, c = {0}, d = {0};
    for (size_t block = 0; block < size; block += FRESH_BITS) {
        _Pragma("GCC unroll 2")
        for (int i = 0; i < FRESH_BITS; i++) {
            Lanes e = glance->values[symbols[block + i] & 127], middle = c * (85 * 85);
            Lanes ahead = (a * 85 + b) * (85 * 85 * 85) + middle + (d * 85 + e);
            Lanes behind = (e * 85 + d) * (85 * 85 * 85) + middle + (b * 85 + a);
            forward += forward - MAY_BE_TEXT(ahead), backward += backward - MAY_BE_TEXT(behind);
            sound += sound - (Lanes)(e != NO_SYMBOL);
            a = b, b = c, c = d, d = e;
        }
        Lanes whole = sound & sound >> 1;
        whole &= whole >> 2, whole &= whole >> 4, whole &= whole >> 2, whole &= (1u << FRESH_BITS) - 1;
        Lanes fitting[2] = {whole & forward & forward >> 5, whole & backward & backward >> 5}, either = fitting[0] | fitting[1];
        u32 any = 0;
        for (int lane = 0; lane < VECTOR_LANES; lane++) any |= either[lane];
        for (int lane = 0; any && lane < 2 * glance->count; lane++)
            for (u32 bits = fitting[lane % 2][lane / 2], ago; bits; bits ^= 1u << ago) {
                int number = glance->numbers[lane / 2];
                ago = 31 - __builtin_clz(bits);
                try_line(work, alphabets + number, 2 * number + lane % 2, symbols, block + FRESH_BITS - 1 - ago, covered[lane], 85, 5, 4);
            }
    }
}

/* ---- The decoder ---- */

typedef struct {
    PyObject_HEAD
    int count, glance_count;
    Alphabet alphabets[MAX_ALPHABETS];
    Glance glances[MAX_ALPHABETS];
    Glance85 glance85;
    Signs signs;
} Decoder;

static void decode_region(Work *work, const Alphabet *alphabet, int number, const u8 *region, size_t size) {
    const u8 *values = alphabet->values;
    for (size_t start = 0, shortest = alphabet->shortest; start + shortest <= size;) {
        /* Looking from the far end of the shortest run finds most breaks at once. */
        size_t end = start + shortest, count = 0;
        while (end > start && values[region[end - 1]] != BREAK) end--;
        if (end > start) {
            start = end;
            continue;
        }
        bool telling = false;
        for (u8 value; end < size && (value = values[region[end]]) != BREAK; end++)
            count += value != SKIP, telling |= (value >= TELLING) & (value != SKIP);
        for (int backwards = 0; backwards < 2 && telling && count >= shortest; backwards++) {
            work->reading = 2 * number + backwards;
            (alphabet->group ? decode_groups : decode_numbers)(work, alphabet, region + start, end - start, backwards);
        }
        start = end + 1;
    }
}

/* `tokens` has PAD zeros before it, and room after it for as much again and twice HISTORY_BITS. */
static void glance_family(const Decoder *self, Work *work, int family, u8 *tokens, size_t size) {
    if (size < SPAN85) return;
    memset(tokens + size, 0, HISTORY_BITS);
    if (family == BASE85) glance_over_base85(work, &self->glance85, self->alphabets, tokens, size);
    for (int i = 0; i < self->glance_count; i++) {
        const Alphabet *pair = self->alphabets + self->glances[i].number;
        if (pair->family == family) glance_over(work, self->glances + i, pair, tokens, size, tokens + size + PAD);
    }
}

static bool decode_all(const Decoder *self, const u8 *data, size_t size, Work *work) {
    size_t row = size / STEP + 3;
    u32 *memory = malloc(MARKS * row * sizeof *memory + 2 * (size + PAD + HISTORY_BITS));
    if (!memory) return false;
    u8 *tokens = (u8 *)(memory + MARKS * row) + PAD;
    Marked text = {data, size, {0}};
    List spans = {0};
    memset(memory, 0, MARKS * row * sizeof *memory + PAD);
    for (int mark = 0; mark < MARKS; mark++) text.rows[mark] = memory + mark * row;
    mark_regions(&text);
    for (int family = 0; family < FAMILIES; family++) {
        spans.size = 0;
        find_regions(&text, family, &spans);
        for (size_t i = 0; i < COUNT(spans, Span); i++)
            for (int number = 0; number < self->count; number++) {
                Span region = ((Span *)spans.bytes)[i];
                if (self->alphabets[number].family == family)
                    decode_region(work, self->alphabets + number, number, data + region.start, region.end - region.start);
            }
        if (family < GLANCED) glance_family(self, work, family, tokens, gather_tokens(&text, family, &spans, tokens));
    }
    free(memory), free(spans.bytes);
    bool failed = spans.failed | work->packed.failed | work->kept.failed | work->symbols.failed | work->starts.failed | work->bytes.failed;
    for (int reading = 0; reading < 4 * self->count; reading++) failed |= work->texts[reading].failed;
    return !failed;
}

static PyObject *results(const Work *work) {
    PyObject *texts[2] = {PyList_New(0), PyList_New(0)}, *packed = PyList_New(0), *bytes = NULL;
    for (int i = 0; texts[0] && texts[1] && i < 4 * MAX_ALPHABETS; i++)
        if (work->texts[i].size)
            give(texts + i % 2, Py_BuildValue("iy#", i / 2, work->texts[i].bytes, (Py_ssize_t)work->texts[i].size));
    const Packed *items = (Packed *)work->packed.bytes;
    for (size_t i = 0; texts[0] && texts[1] && packed && i < COUNT(work->packed, Packed); i++) {
        if (!i || items[i].from != items[i - 1].from)
            Py_XSETREF(bytes, PyBytes_FromStringAndSize((char *)work->kept.bytes + items[i].from, items[i].size));
        give(&packed, Py_BuildValue("nOnn", items[i].reading, bytes, items[i].offset, items[i].kind));
    }
    Py_XDECREF(bytes);
    return Py_BuildValue("NNN", texts[0], texts[1], packed);
}

static PyObject *decoder_decode(Decoder *self, PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    Work work = {.signs = &self->signs};
    PyThreadState *state = release_gil_for(size);
    bool decoded = decode_all(self, (u8 *)data, size, &work);
    retake_gil(state);
    PyObject *result = decoded ? results(&work) : PyErr_NoMemory();
    for (int reading = 0; reading < 4 * self->count; reading++)
        if (work.texts[reading].bytes) free(work.texts[reading].bytes);
    free(work.packed.bytes), free(work.kept.bytes), free(work.symbols.bytes), free(work.starts.bytes), free(work.bytes.bytes);
    return result;
}

static bool read_alphabet(Decoder *self, PyObject *tuple) {
    Alphabet *alphabet = self->alphabets + self->count;
    const u8 *values;
    Py_ssize_t size;
    if (self->count == MAX_ALPHABETS) return PyErr_Format(PyExc_ValueError, "too many alphabets"), false;
    if (!PyArg_ParseTuple(tuple, "iiiiiy#p", &alphabet->family, &alphabet->base, &alphabet->group, &alphabet->width,
                          &alphabet->shortest, &values, &size, &alphabet->glanced))
        return false;
    if (size != 256) return PyErr_Format(PyExc_ValueError, "an alphabet has 256 values"), false;
    memcpy(alphabet->values, values, 256);
    self->count++;
    return true;
}

static PyObject *decoder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *alphabets, *signs;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &alphabets, &PyTuple_Type, &signs)) return NULL;
    if (!load_gains()) return NULL;
    Decoder *self = (Decoder *)type->tp_alloc(type, 0);
    if (self && !read_signs(&self->signs, signs)) Py_CLEAR(self);
    for (Py_ssize_t i = 0; self && i < PyTuple_GET_SIZE(alphabets); i++)
        if (!read_alphabet(self, PyTuple_GET_ITEM(alphabets, i))) Py_CLEAR(self);
    for (int number = 0; self && number + 1 < self->count; number++) {
        if (!self->alphabets[number].glanced) continue;
        if (self->alphabets[number].base != 85) prepare_glance(self->glances + self->glance_count++, self->alphabets, number);
        else add_lane(&self->glance85, self->alphabets, number), add_lane(&self->glance85, self->alphabets, number + 1);
    }
    return (PyObject *)self;
}

static PyMethodDef methods[] = {{"decode", (PyCFunction)decoder_decode, METH_O, NULL}, {0}};

static PyTypeObject DecoderType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.native.RadixDecoder",
    .tp_basicsize = sizeof(Decoder), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = decoder_new, .tp_methods = methods,
};

bool add_radix(PyObject *module) {
    fill_class_tables();
    for (int c = 0; c < 256; c++) IS_TEXT[c] = is_ascii_text(c);
    return !PyModule_AddType(module, &DecoderType);
}
