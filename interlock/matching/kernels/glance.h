/* The twin of glance.py, which says what it does.
 *
 * In base64 and base32 each symbol fixes some bits, so each reading has a pattern of symbols that all text fits.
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
