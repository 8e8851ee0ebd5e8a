/* The twin of the decoders in readings.py. Each writes at most as many bytes as it reads, and gives 0 on failure. */
enum { BASE64, HEX, BASE32, BASE85, ASCII85, URL_ENCODED, BYTE_LIST, DECODERS, NO_SYMBOL = 255 };

static u8 SYMBOLS[URL_ENCODED][256];

static void name_symbols(int decoder, const char *symbols, int value) {
    while (*symbols) SYMBOLS[decoder][(u8)*symbols++] = value++;
}

static void fill_symbol_tables(void) {
    const char *upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", *lower = "abcdefghijklmnopqrstuvwxyz", *digits = "0123456789";
    memset(SYMBOLS, NO_SYMBOL, sizeof SYMBOLS);
    name_symbols(BASE64, upper, 0), name_symbols(BASE64, lower, 26), name_symbols(BASE64, digits, 52);
    name_symbols(BASE64, "+/", 62), name_symbols(BASE64, "-_", 62);
    name_symbols(HEX, digits, 0), name_symbols(HEX, "abcdef", 10), name_symbols(HEX, "ABCDEF", 10);
    name_symbols(BASE32, upper, 0), name_symbols(BASE32, lower, 0), name_symbols(BASE32, "234567", 26);
    name_symbols(BASE85, digits, 0), name_symbols(BASE85, upper, 10), name_symbols(BASE85, lower, 36);
    name_symbols(BASE85, "!#$%&()*+-;<=>?@^_`{|}~", 62);
    for (int c = '!'; c <= 'u'; c++) SYMBOLS[ASCII85][c] = c - '!';
}

static Py_ssize_t decode_bits(int decoder, int bits, Slice piece, u8 *out) {
    Py_ssize_t size = 0;
    int pending = 0, cases = 0;
    while (decoder != HEX && piece.size && piece.bytes[piece.size - 1] == '=') piece.size--;
    for (u32 i = 0, total = 0; i < piece.size; i++) {
        u8 c = piece.bytes[i], value = SYMBOLS[decoder][c];
        if (value == NO_SYMBOL) return 0;
        total = total << bits | value, pending += bits, cases |= c >= 'a' ? 1 : c >= 'A' ? 2 : 0;
        if (pending >= 8) out[size++] = total >> (pending -= 8);
    }
    return pending >= bits || (decoder == BASE32 && cases == 3) ? 0 : size;
}

static Py_ssize_t decode_base85(const u8 *symbols, Slice piece, u8 *out) {
    Py_ssize_t size = 0;
    for (Py_ssize_t at = 0; at < piece.size; at += 5) {
        Py_ssize_t count = Py_MIN(5, piece.size - at);
        u32 total = 0;
        if (count == 1 || symbols[piece.bytes[at]] < 10 || symbols[piece.bytes[at]] > 40) return 0;
        for (int k = 0; k < 5; k++) {
            u8 value = k < count ? symbols[piece.bytes[at + k]] : 84;
            if (value == NO_SYMBOL) return 0;
            total = total * 85 + value;
        }
        for (int k = 1; k < count; k++) out[size++] = total >> (32 - 8 * k);
    }
    return size;
}

static Py_ssize_t decode_percents(Slice piece, u8 *out) {
    const u8 *text = piece.bytes, *hex = SYMBOLS[HEX];
    Py_ssize_t size = 0;
    for (Py_ssize_t at = 0; at < piece.size; at++) {
        if (text[at] == '\n') return 0;
        bool escaped = text[at] == '%' && at + 2 < piece.size && (hex[text[at + 1]] | hex[text[at + 2]]) < 16;
        out[size++] = escaped ? 16 * hex[text[at + 1]] + hex[text[at + 2]] : text[at];
        at += 2 * escaped;
    }
    return size;
}

static bool has_percent(const Slice *pieces, Py_ssize_t count) {
    while (count--)
        if (memchr(pieces[count].bytes, '%', pieces[count].size)) return true;
    return false;
}

static Py_ssize_t decode_number(Slice piece, u8 *out) {
    int number = 0;
    if (!piece.size || piece.size > 3 || piece.bytes[0] == '0') return 0;
    for (Py_ssize_t i = 0; i < piece.size; i++) {
        if (!Py_ISDIGIT(piece.bytes[i])) return 0;
        number = 10 * number + piece.bytes[i] - '0';
    }
    return *out = number, number < 256;
}

/* The size of the printable text that a piece spells, less a final line break. */
static Py_ssize_t decode_piece(int decoder, Slice piece, u8 *out) {
    Py_ssize_t size;
    switch (decoder) {
        case BASE64: size = decode_bits(BASE64, 6, piece, out); break;
        case HEX: size = decode_bits(HEX, 4, piece, out); break;
        case BASE32: size = decode_bits(BASE32, 5, piece, out); break;
        case URL_ENCODED: size = decode_percents(piece, out); break;
        case BYTE_LIST: size = decode_number(piece, out); break;
        default: size = decode_base85(SYMBOLS[decoder], piece, out);
    }
    size -= size && out[size - 1] == '\n';
    for (Py_ssize_t i = 0; i < size; i++)
        if ((u8)(out[i] - ' ') >= 95) return 0;
    return size;
}
