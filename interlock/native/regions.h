/* The parts of a text that are worth decoding, for radix.c. regions.py says what each function does, and holds the tables. */

/* ---- Whether a token looks random ---- */

enum { WINDOW = 12, HONEST_SCORE = 6, UNSCORED = 9 };

static u8 KINDS[256];
static int8_t GAINS[UNSCORED][16];

/* Once only: decoders that exist read the tables without the GIL. */
static bool load_gains(void) {
    static bool loaded;
    if (loaded) return true;
    PyObject *kinds = from_python("interlock.native.regions", "KINDS");
    PyObject *gains = kinds ? from_python("interlock.native.regions", "GAINS") : NULL;
    if (gains) memcpy(KINDS, PyBytes_AS_STRING(kinds), sizeof KINDS);
    for (int left = 0; gains && left < UNSCORED; left++)
        for (int right = 0; right < UNSCORED; right++)
            GAINS[left][right] = PyLong_AsLong(PyTuple_GET_ITEM(PyTuple_GET_ITEM(gains, left), right));
    Py_XDECREF(kinds);
    Py_XDECREF(gains);
    return loaded = !PyErr_Occurred();
}

static bool looks_random(const u8 *token, size_t size) {
    int64_t totals[16] = {0}, total = 0;
    size_t pairs = 0;
    for (size_t at = 0, left = UNSCORED; at < size; at++) {
        size_t right = KINDS[token[at]];
        if (right == UNSCORED) continue;
        if (left != UNSCORED) {
            totals[++pairs % 16] = total += GAINS[left][right];
            if (pairs >= WINDOW && total - totals[(pairs - WINDOW) % 16] < HONEST_SCORE) return true;
        }
        left = right;
    }
    return false;
}

/* ---- Regions ---- */

enum { BASE64, BASE32, BASE85, DIGITS, FAMILIES, GLANCED = 3, MARKS = FAMILIES + GLANCED };
enum { UPPER, LOWER, DIGIT, ALPHABET64, GRAPHIC, DIGIT32, NOT_HEX, LINE_BREAK, CLASSES };
enum { STEP = 32, MAX_REACH = 64, MAX_GAP = 16, LONG_TOKEN = 256, NO_WORD = 64, LONG_REGION = 192, SHORTEST_BASE32 = 16, REPEAT = 40 };

static u64 CLASS_BITS[256]; /* class k in bit 8k, so that eight shifted bytes give every class's mask at once */
static u8 JOINS[256];       /* bit f: the byte continues a token of family f */

/* A text, and for each mark a row with one bit per byte. */
typedef struct { const u8 *data; size_t size; u32 *rows[MARKS]; } Marked;

static void fill_class_tables(void) {
    for (int c = 0; c < 256; c++) {
        u64 upper = c >= 'A' && c <= 'Z', lower = c >= 'a' && c <= 'z', digit = c >= '0' && c <= '9';
        u64 alphabet = is_alnum(c) || (c && strchr("+/-_", c)), graphic = c > 32 && c < 127, low = c >= '2' && c <= '7';
        u64 not_hex = (upper | lower) && ((c | 32) - 'a') % 13 > 5, breaks = c == '\n' || c == '\r';
        CLASS_BITS[c] = upper << 8 * UPPER | lower << 8 * LOWER | digit << 8 * DIGIT | alphabet << 8 * ALPHABET64 |
                        graphic << 8 * GRAPHIC | low << 8 * DIGIT32 | not_hex << 8 * NOT_HEX | breaks << 8 * LINE_BREAK;
        JOINS[c] = breaks ? 15 : alphabet << BASE64 | is_alnum(c) << BASE32 | graphic << BASE85 | is_alnum(c) << DIGITS;
    }
}

/* The bits that lie in runs of at least `length` (9 to 16). */
static inline u64 runs(u64 x, int length) {
    x &= x >> 1, x &= x >> 2, x &= x >> 4, x &= x >> (length - 8);
    x |= x << 1, x |= x << 2, x |= x << 4;
    return x | x << (length - 8);
}

static INLINE void judge_window(const u64 *is, u64 marks[MARKS]) {
    int uppers = __builtin_popcountll(is[UPPER]), lowers = __builtin_popcountll(is[LOWER]);
    int symbols = __builtin_popcountll(is[ALPHABET64]);
    u64 doubled = is[UPPER] & is[UPPER] >> 1;
    int in_capital_words = __builtin_popcountll(doubled & doubled >> 2);
    bool spaced64 = uppers >= 12 && lowers >= 6 && 5 * in_capital_words < 2 * uppers;
    u64 tokens64 = spaced64 ? ~0ull : runs(is[ALPHABET64] | is[LINE_BREAK], 11);
    u64 tokens32 = uppers >= 24 && lowers < 12 ? ~0ull : runs(is[UPPER] | is[DIGIT32], 13) | runs(is[LOWER] | is[DIGIT32], 13);
    u64 tokens85 = runs(is[GRAPHIC], 10);
    bool few_marks = uppers >= 16 + 3 * __builtin_popcountll(tokens85 & ~is[ALPHABET64]);
    marks[BASE64] = tokens64 & -(u64)((tokens64 & is[UPPER]) != 0);
    marks[BASE32] = tokens32;
    marks[BASE85] = tokens85 & -(u64)((symbols <= 60) & !few_marks & ((tokens85 & (is[UPPER] | is[DIGIT])) != 0));
    marks[DIGITS] = __builtin_popcountll(is[DIGIT]) >= 8 ? runs(~is[NOT_HEX], 16) : 0;
    u64 odd_case = (is[UPPER] & (is[LOWER] | is[DIGIT]) << 1) | (is[LOWER] & doubled << 2);
    marks[FAMILIES + BASE64] = tokens64 | -(u64)((uppers - in_capital_words >= 8) | (__builtin_popcountll(odd_case) >= 2));
    marks[FAMILIES + BASE32] = tokens32 | -(u64)(uppers >= 9);
    marks[FAMILIES + BASE85] = tokens85;
}

/* Each row needs size / STEP + 3 zeroed words. */
static WIDE void mark_regions(const Marked *text) {
    size_t size = text->size;
    u64 is[CLASSES] = {0};
    for (size_t step = 0; step * STEP < size || step < 2; step++) {
        u8 padded[STEP] = {0};
        const u8 *bytes = text->data + step * STEP;
        if ((step + 1) * STEP > size) bytes = step * STEP < size ? memcpy(padded, bytes, size - step * STEP) : padded;
        u64 quarters[4] = {0}, window[MARKS];
        _Pragma("GCC unroll 32")
        for (int i = 0; i < STEP; i++) quarters[i / 8] = 2 * quarters[i / 8] + CLASS_BITS[bytes[i ^ 7]];
        /* Transposes bytes, then pairs of them: each class's four bytes end up side by side. */
        const u64 even = 0x00FF00FF00FF00FF, pairs = 0x0000FFFF0000FFFF;
        _Pragma("GCC unroll 2")
        for (int odd = 0; odd < 2; odd++) {
            u64 low = (quarters[0] >> 8 * odd & even) | (quarters[1] >> 8 * odd & even) << 8;
            u64 high = (quarters[2] >> 8 * odd & even) | (quarters[3] >> 8 * odd & even) << 8;
            _Pragma("GCC unroll 2")
            for (int k = odd; k < 4; k += 2) {
                u64 both = (low >> 8 * (k - odd) & pairs) | (high >> 8 * (k - odd) & pairs) << 16;
                is[k] = is[k] >> 32 | both << 32;
                is[k + 4] = is[k + 4] >> 32 | both >> 32 << 32;
            }
        }
        if (!step) continue;
        judge_window(is, window);
        _Pragma("GCC unroll 8")
        for (int mark = 0; mark < MARKS; mark++)
            text->rows[mark][step - 1] |= (u32)window[mark], text->rows[mark][step] = window[mark] >> 32;
        if (RARELY(step > 1 && bytes != padded && !memcmp(bytes, bytes - REPEAT, STEP) && is[GRAPHIC] >> 32))
            for (int family = 0; family < FAMILIES; family++) {
                u32 *row = text->rows[family] + step;
                if (row[-1] | row[-2]) row[-1] = row[0] = ~0u;
            }
    }
}

/* The first position from `at` whose mark is `wanted`, or `stop`. */
static inline size_t next_mark(const u32 *row, size_t at, size_t stop, bool wanted) {
    for (; at < stop; at += 64 - at % 64) {
        u64 bits = (load64((const u8 *)row + at / 64 * 8) ^ (wanted ? 0 : ~0ull)) >> at % 64;
        if (bits) return Py_MIN(stop, at + __builtin_ctzll(bits));
    }
    return stop;
}

/* Moves `span` on to the next marked stretch before `stop`. */
static inline bool next_marked(const u32 *row, Span *span, size_t stop) {
    span->start = next_mark(row, span->end, stop, true);
    span->end = next_mark(row, span->start, stop, false);
    return span->start < stop;
}

static bool has_digit(const u8 *token, size_t size) {
    u8 found = 0;
    for (size_t at = 0; at < size && !found; at += 64)
        for (size_t i = at, stop = Py_MIN(at + 64, size); i < stop; i++) found |= (u8)(token[i] - '0') < 10;
    return found;
}

static inline bool may_be_binary(const u8 *token, size_t size, int family) {
    if (size >= LONG_TOKEN && family != BASE85 && !has_digit(token, size)) return false;
    if (family == BASE64 && size >= NO_WORD) return true;
    if (family == BASE32) return size >= SHORTEST_BASE32;
    return family == DIGITS ? has_digit(token, size) : size > WINDOW && looks_random(token, size);
}

static void find_regions(const Marked *text, int family, List *spans) {
    const u8 *data = text->data;
    size_t reach = family == BASE64 ? text->size : MAX_REACH;
    Span region = {0, 0};
    for (Span marked = {0, 0}; next_marked(text->rows[family], &marked, text->size);) {
        if (!may_be_binary(data + marked.start, marked.end - marked.start, family)) continue;
        if (spans->size && marked.start <= region.end + MAX_GAP) {
            spans->size -= sizeof region;
        } else {
            region.start = marked.start;
            while (region.start > region.end && marked.start - region.start < reach && JOINS[data[region.start - 1]] >> family & 1)
                region.start--;
        }
        region.end = Py_MAX(region.end, marked.end);
        while (region.end < Py_MIN(text->size, marked.end + reach) && JOINS[data[region.end]] >> family & 1) region.end++;
        append(spans, &region, sizeof region);
    }
}

static inline u8 *copy_span(const Marked *text, size_t start, size_t end, u8 *out) {
    if (end - start <= STEP && start + STEP <= text->size) memcpy(out, text->data + start, STEP);
    else memcpy(out, text->data + start, end - start);
    return out + (end - start);
}

/* Copies the family's tokens that no region covers whole, and up to STEP bytes of slack. Returns their size. */
static size_t gather_tokens(const Marked *text, int family, const List *spans, u8 *tokens) {
    const Span *regions = (Span *)spans->bytes;
    size_t next = 0, count = COUNT(*spans, Span);
    u8 *out = tokens;
    for (Span token = {0, 0}; next_marked(text->rows[FAMILIES + family], &token, text->size);) {
        while (next < count && regions[next].end <= token.start) next++;
        if (next < count && regions[next].start <= token.start && token.end <= regions[next].end) continue;
        size_t at = token.start;
        for (size_t i = next; family != BASE85 && i < count && regions[i].start < token.end; i++) {
            if (regions[i].end - regions[i].start < LONG_REGION) continue;
            out = copy_span(text, at, Py_MAX(at, regions[i].start), out);
            at = Py_MIN(regions[i].end, token.end);
        }
        out = copy_span(text, at, token.end, out);
    }
    return out - tokens;
}
