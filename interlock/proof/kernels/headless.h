/* The twin of headless.py, which says what it does. */
enum { DEFLATE = 1, ZLIB = 2, BROTLI = 4, LZ4_BLOCK = 8, SIZED_LZ4_BLOCK = 16, MIN_STREAM = 10, FIXED_SYMBOLS = 48 };

typedef struct { const u8 *data; size_t size, at; } Bits; /* `at` counts bits; past the end they read as 0 */

static inline u32 take(Bits *bits, int count) {
    size_t byte = bits->at / 8;
    u64 word = 0;
    if (byte + 8 <= bits->size) word = load64(bits->data + byte);
    else if (byte < bits->size) memcpy(&word, bits->data + byte, bits->size - byte);
    word >>= bits->at % 8;
    bits->at += count;
    return word & ((1u << count) - 1);
}

/* Huffman codes are packed from their top bit. */
static inline u32 take_code(Bits *bits, int count) {
    u32 code = take(bits, count);
    code = (code & 0x55) << 1 | (code >> 1 & 0x55);
    code = (code & 0x33) << 2 | (code >> 2 & 0x33);
    return ((code & 15) << 4 | code >> 4) >> (8 - count);
}

static bool fixed_block_holds(Bits *bits) {
    u32 produced = 0;
    for (int i = 0; i < FIXED_SYMBOLS; i++) {
        u32 code = take_code(bits, 7);
        if (bits->at > 8 * bits->size) return false;
        if (!code) return produced >= 8;
        if (code >= 24) {
            code = code << 1 | take(bits, 1);
            if (code < 192 || code >= 200) {
                bits->at += code >= 200;
                produced++;
                continue;
            }
            code -= 168;
        }
        if (code > 29) return false;
        int extra = code < 9 || code == 29 ? 0 : (code - 5) / 4;
        u32 length = code == 29 ? 258 : code < 9 ? code + 2 : 3 + ((4 + (code - 1) % 4) << extra) + take(bits, extra);
        code = take_code(bits, 5);
        extra = code < 4 ? 0 : code / 2 - 1;
        if ((code < 4 ? code : ((2 + code % 2) << extra) + take(bits, extra)) >= produced) return false;
        produced += length;
    }
    return true;
}

static bool may_be_deflate(const u8 *data, size_t size) {
    if (size < MIN_STREAM - 2) return false;
    Bits bits = {data, size, 1};
    u32 type = take(&bits, 2);
    if (type == 0) return data[0] < 2 && (data[1] ^ data[3]) == 255 && (data[2] ^ data[4]) == 255;
    if (type == 1) return fixed_block_holds(&bits);
    if (type == 3 || take(&bits, 5) > 29 || take(&bits, 5) > 29) return false;
    u32 space = 0;
    for (u32 count = take(&bits, 4) + 4; count--;) space += 128 >> take(&bits, 3) & 127;
    return space == 128;
}

static bool may_be_brotli(const u8 *data, size_t size, size_t unbroken) {
    Bits bits = {data, size, 0};
    if (take(&bits, 1) && !take(&bits, 3)) bits.at += 3;
    u32 last = take(&bits, 1);
    if (last && take(&bits, 1)) return false;
    u32 nibbles = take(&bits, 2) + 4;
    if (nibbles == 7) return false;
    size_t length = take(&bits, 4 * nibbles) + 1;
    if (length < 8) return false;
    if (!last && take(&bits, 1))
        return !take(&bits, -bits.at % 8) && bits.at / 8 + length < size && data[bits.at / 8 + length] == 3;
    if (length > 64 * unbroken) return !take(&bits, 9);
    return (length >= 1024 && length <= 16 * unbroken) || !take(&bits, 3);
}

static bool may_be_lz4_block(const u8 *data, size_t size) {
    size_t literals = data[0] >> 4, at = 1;
    if (literals == 15)
        do literals += data[at];
        while (data[at++] == 255 && at < size);
    at += literals;
    if (literals >= 15 && data[0] == 0xF0 && at <= size && size - at <= 64) return true;
    if (at + 2 > size) return false;
    size_t distance = data[at] | data[at + 1] << 8;
    return distance && distance <= literals;
}

static int headless_formats(const u8 *data, size_t size, size_t unbroken) {
    if (size < MIN_STREAM) return 0;
    bool wrapped = (data[0] & 0x8F) == 8 && (data[0] << 8 | data[1]) % 31 == 0;
    return may_be_deflate(data, size) * DEFLATE | (wrapped && may_be_deflate(data + 2, size - 2)) * ZLIB |
           may_be_brotli(data, size, unbroken) * BROTLI | may_be_lz4_block(data, size) * LZ4_BLOCK |
           (data[3] < 4 && may_be_lz4_block(data + 4, size - 4)) * SIZED_LZ4_BLOCK;
}
