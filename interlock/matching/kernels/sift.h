/* What radix.py keeps of decoded bytes: text, and the places where a container may start. */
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
    int formats = offset < size ? headless_formats(bytes + offset, size - offset, unbroken) : 0;
    if (formats) keep_packed(work, bytes, size, offset, formats);
}
