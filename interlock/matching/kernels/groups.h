/* The twin of groups.py, which says what it does. */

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
