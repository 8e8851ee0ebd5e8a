/* The twin of regions.py, which says what it does. */
enum { BASE64, BASE32, BASE85, DIGITS, FAMILIES };
enum { UPPER, LOWER, DIGIT, ALPHABET64, GRAPHIC, UPPER32, LOWER32, CLASSES };
enum { STEP = 32, SHORT_TEXT = 2048, MAX_REACH = 64, MAX_GAP = 16, REPEAT = 40 };

static u64 CLASS_BITS[256]; /* class k in bit 8k, so that eight shifted bytes give every class's mask at once */
static u8 JOINS[256];       /* bit f: the byte continues a token of family f */

static void fill_class_tables(void) {
    for (int c = 0; c < 256; c++) {
        u64 upper = c >= 'A' && c <= 'Z', lower = c >= 'a' && c <= 'z', digit = c >= '0' && c <= '9';
        u64 alphabet = is_alnum(c) || (c && strchr("+/-_", c)), graphic = c > 32 && c < 127, low = c >= '2' && c <= '7';
        CLASS_BITS[c] = upper << 8 * UPPER | lower << 8 * LOWER | digit << 8 * DIGIT | alphabet << 8 * ALPHABET64 |
                        graphic << 8 * GRAPHIC | (upper | low) << 8 * UPPER32 | (lower | low) << 8 * LOWER32;
        JOINS[c] = c == '\n' || c == '\r' ? 15 : alphabet << BASE64 | is_alnum(c) << BASE32 | graphic << BASE85 | is_alnum(c) << DIGITS;
    }
}

static inline int ones(u64 x) {
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return ((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56;
}

/* The bits that lie in runs of at least `length` (5 to 16). */
static inline u64 runs(u64 x, int length) {
    int doubled = length > 8 ? 8 : 4;
    x &= x >> 1, x &= x >> 2;
    if (doubled == 8) x &= x >> 4;
    x &= x >> (length - doubled);
    x |= x << 1, x |= x << 2;
    if (doubled == 8) x |= x << 4;
    return x | x << (length - doubled);
}

static inline void judge_window(const u64 *is, bool is_short, u64 marks[FAMILIES]) {
    int uppers = ones(is[UPPER]);
    marks[BASE64] = marks[BASE85] = 0;
    marks[BASE32] = runs(is[UPPER32], 13) | runs(is[LOWER32], 13);
    marks[DIGITS] = ones(is[DIGIT]) >= 8 ? ~0ull : 0;
    if (!uppers && !is_short) return;
    u64 wordless = is_short ? ~0ull : ~runs(is[LOWER], 6), odd = is[GRAPHIC] & ~is[ALPHABET64];
    u64 tokens = runs(is[ALPHABET64] & wordless, 11);
    if (tokens & is[UPPER] && (is_short || tokens & is[LOWER])) marks[BASE64] = tokens;
    if (uppers >= 12 && ones(is[LOWER]) >= 6) marks[BASE64] = ~0ull;
    if (uppers >= 24 && ones(is[LOWER]) < 12) marks[BASE32] = ~0ull;
    tokens = runs(is[GRAPHIC] & ~runs(is[LOWER], is_short ? 9 : 6), 10);
    if (ones(is[ALPHABET64]) > 60) return;
    if (is_short ? ones(tokens & (is[UPPER] | odd)) >= 2 && tokens & (is[UPPER] | is[DIGIT])
                 : ones(tokens & is[UPPER]) >= 2 && tokens & is[LOWER] && tokens & odd)
        marks[BASE85] = tokens;
}

/* marks[step][family]: one bit per byte that is worth decoding. It needs size / STEP + 3 zeroed rows. */
static void mark_regions(const u8 *data, size_t size, u32 (*marks)[FAMILIES]) {
    u64 is[CLASSES] = {0};
    for (size_t step = 0; step * STEP < size || step < 2; step++) {
        u8 padded[STEP] = {0};
        const u8 *bytes = data + step * STEP;
        if ((step + 1) * STEP > size) bytes = step * STEP < size ? memcpy(padded, bytes, size - step * STEP) : padded;
        u64 quarters[4] = {0}, window[FAMILIES];
        _Pragma("GCC unroll 32")
        for (int i = 0; i < STEP; i++) quarters[i / 8] |= CLASS_BITS[bytes[i]] << i % 8;
        _Pragma("GCC unroll 8")
        for (int k = 0; k < CLASSES; k++)
            is[k] = is[k] >> 32 | (quarters[0] >> 8 * k & 255) << 32 | (quarters[1] >> 8 * k & 255) << 40 |
                    (quarters[2] >> 8 * k & 255) << 48 | (quarters[3] >> 8 * k & 255) << 56;
        if (!step) continue;
        judge_window(is, size <= SHORT_TEXT, window);
        bool repeats = step > 1 && bytes != padded && !memcmp(bytes, bytes - REPEAT, STEP);
        for (int family = 0; family < FAMILIES; family++) {
            marks[step - 1][family] |= (u32)window[family];
            marks[step][family] = window[family] >> 32;
            if (repeats && is[GRAPHIC] >> 32 && marks[step - 1][family] | marks[step - 2][family])
                marks[step - 1][family] = marks[step][family] = ~0u;
        }
    }
}

/* The first position from `at` whose mark is `wanted`, or `size`. */
static inline size_t next_mark(u32 (*marks)[FAMILIES], int family, size_t at, size_t size, bool wanted) {
    for (; at < size; at += STEP - at % STEP) {
        u32 bits = (wanted ? marks[at / STEP][family] : ~marks[at / STEP][family]) >> at % STEP;
        if (bits) return Py_MIN(size, at + __builtin_ctz(bits));
    }
    return size;
}

/* Moves [*start, *end) on to the next region. */
static bool next_region(const u8 *data, size_t size, u32 (*marks)[FAMILIES], int family, size_t *start, size_t *end) {
    size_t floor = *end, at = next_mark(marks, family, floor, size, true);
    if (at == size) return false;
    for (*start = at; *start > floor && at - *start < MAX_REACH && JOINS[data[*start - 1]] >> family & 1;) --*start;
    do {
        at = *end = next_mark(marks, family, at, size, false);
        while (*end < size && *end - at < MAX_REACH && JOINS[data[*end]] >> family & 1) ++*end;
        at = next_mark(marks, family, at, size, true);
    } while (at < size && at <= *end + MAX_GAP);
    return true;
}
