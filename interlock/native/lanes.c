/* A secret sent a few bytes at a time. lanes.py says what each function does. */
#include "native.h"

/* ---- Readings. Each decoder writes at most as many bytes as it reads, and gives 0 on failure ---- */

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

/* ---- Columns ---- */

enum { MAX_BARE = 28, MAX_SENTENCE = 256, MAX_LAYERS = 3, REACH = 24, MAX_VARYING = 3 };
enum { ENDS, EVENLY_CUT };

typedef struct { const Slice *pieces; Py_ssize_t count, fresh; } Column;
/* One call's results, as the keys of two dicts, and its scratch space. */
typedef struct { PyObject *lines[2]; List alike, compared, shapes, tokens, row_ends, pieces; bool failed; } Texts;

static bool IS_DELIMITER[256];

static void fill_delimiters(void) {
    for (const char *c = " \t\n\r\f\v:,;\"'/=&?.|()<>[]{}"; *c; c++) IS_DELIMITER[(u8)*c] = true;
}

static void keep_line(Texts *texts, int which, const Slice *pieces, Py_ssize_t count, bool mirrored) {
    Py_ssize_t size = 0;
    for (Py_ssize_t i = 0; i < count; i++) size += pieces[i].size;
    if (!texts->lines[which]) texts->lines[which] = PyDict_New();
    PyObject *line = texts->lines[which] ? PyBytes_FromStringAndSize(NULL, size) : NULL;
    char *out = line ? PyBytes_AS_STRING(line) : NULL;
    for (Py_ssize_t i = 0; line && i < count; out += pieces[i++].size)
        if (!mirrored) memcpy(out, pieces[i].bytes, pieces[i].size);
        else for (Py_ssize_t k = 0; k < pieces[i].size; k++) out[k] = pieces[i].bytes[pieces[i].size - 1 - k];
    texts->failed |= !line || PyDict_SetItem(texts->lines[which], line, Py_None) < 0;
    Py_XDECREF(line);
}

static void read_column(Texts *texts, Column column, int layers) {
    Py_ssize_t from = column.count - column.fresh, size = 0;
    for (Py_ssize_t symbols = 0; from && symbols < REACH;) symbols += count_alnum(column.pieces[--from]);
    keep_line(texts, ENDS, column.pieces + from, column.count - from, false);
    if (column.pieces[column.count - 1].size > 1) keep_line(texts, ENDS, column.pieces + from, column.count - from, true);
    if (layers == MAX_LAYERS) return;
    for (Py_ssize_t i = 0; i < column.count; i++) size += column.pieces[i].size;
    Slice *decoded = PyMem_Malloc(column.count * sizeof(Slice) + size + 1);
    texts->failed |= !decoded;
    for (int decoder = 0; decoded && decoder < DECODERS; decoder++) {
        if (decoder == URL_ENCODED && !has_percent(column.pieces, column.count)) continue;
        u8 *out = (u8 *)(decoded + column.count);
        bool changed = false;
        for (from = column.count; from && (size = decode_piece(decoder, column.pieces[from - 1], out)); out += size)
            from--, decoded[from] = (Slice){out, size}, changed |= !is_same(decoded[from], column.pieces[from]);
        Py_ssize_t count = column.count - from;
        if (count > 1 && changed) read_column(texts, (Column){decoded + from, count, Py_MIN(column.fresh, count)}, layers + 1);
    }
    PyMem_Free(decoded);
}

static void keep_column(Texts *texts, Column column) {
    const Slice *end = column.pieces + column.count;
    Py_ssize_t size = 0;
    column.fresh = Py_MIN(column.fresh, column.count);
    read_column(texts, column, 0);
    for (Py_ssize_t i = 0; i < column.count; i++) size += column.pieces[i].size;
    if (column.count >= 3 && end[-3].size == end[-2].size && end[-2].size >= end[-1].size && size > 10)
        keep_line(texts, EVENLY_CUT, column.pieces, column.count, false);
}

static void find_alike(Texts *texts, Column series) {
    Slice latest = series.pieces[series.count - 1];
    texts->alike.size = 0;
    if (!reserve(&texts->shapes, 2 * latest.size + MAX_BARE + 1)) return;
    Slice own = without_digits(latest, texts->shapes.bytes);
    for (Py_ssize_t i = 0; i < series.count - 1; i++) {
        if (Py_ABS(series.pieces[i].size - latest.size) > MAX_BARE) continue;
        Slice shape = without_digits(series.pieces[i], texts->shapes.bytes + latest.size);
        Py_ssize_t head = shared_head(shape, own);
        Slice stretch = inner(own, head, shared_tail(inner(shape, head, 0), inner(own, head, 0)));
        if (stretch.size <= MAX_BARE && count_spaces(stretch) <= (stretch.size < 8)) push(&texts->alike, series.pieces[i]);
    }
    push(&texts->alike, latest);
}

static void split_tokens(Slice text, List *tokens) {
    for (Py_ssize_t at = 0;;) {
        Py_ssize_t start = at;
        while (at < text.size && !IS_DELIMITER[text.bytes[at]]) at++;
        push(tokens, (Slice){text.bytes + start, at - start});
        if (at == text.size) return;
        while (at < text.size && IS_DELIMITER[text.bytes[at]]) at++;
    }
}

static void keep_token_columns(Texts *texts, Column column, Slice *pieces, bool from_the_end) {
    const Slice *tokens = (Slice *)texts->tokens.bytes;
    const size_t *ends = (size_t *)texts->row_ends.bytes;
    size_t width = SIZE_MAX, varying[MAX_VARYING + 1], count = 0;
    for (Py_ssize_t row = 0; row < column.count; row++) width = Py_MIN(width, ends[row + 1] - ends[row]);
#define CELL(row, place) tokens[from_the_end ? ends[(row) + 1] - 1 - (place) : ends[row] + (place)]
    for (size_t place = 0; place < width && count <= MAX_VARYING; place++) {
        Py_ssize_t row = 1;
        while (row < column.count && is_same(CELL(row, place), CELL(0, place))) row++;
        if (row < column.count) varying[count++] = place;
    }
    for (size_t i = 0; count <= MAX_VARYING && i < count; i++) {
        for (Py_ssize_t row = 0; row < column.count; row++) pieces[row] = CELL(row, varying[i]);
        if (pieces[column.count - 1].size <= MAX_BARE) keep_column(texts, (Column){pieces, column.count, column.fresh});
    }
}

static void keep_varying(Texts *texts, Column column) {
    const Slice *values = column.pieces, latest = values[column.count - 1];
    Py_ssize_t head = latest.size, tail = latest.size, repeats = 0;
    while (repeats < Py_MIN(4, column.count) && is_same(values[column.count - 1 - repeats], latest)) repeats++;
    if (column.count < 2 || repeats == 4 || !reserve(&texts->pieces, column.count * sizeof(Slice))) return;
    for (Py_ssize_t i = 0; i < column.count; i++) head = shared_head(first(latest, head), values[i]);
    for (Py_ssize_t i = 0; i < column.count; i++) tail = shared_tail(last(inner(latest, head, 0), tail), inner(values[i], head, 0));
    Slice *pieces = (Slice *)texts->pieces.bytes;
    for (Py_ssize_t i = 0; i < column.count; i++) pieces[i] = inner(values[i], head, tail);
    if (latest.size - head - tail <= MAX_BARE) keep_column(texts, (Column){pieces, column.count, column.fresh});
    if (latest.size - head - tail > MAX_SENTENCE) return;
    texts->tokens.size = texts->row_ends.size = 0;
    for (Py_ssize_t i = 0; i <= column.count; i++) {
        if (i) split_tokens(inner(values[i - 1], Py_MAX(0, head - 8), Py_MAX(0, tail - 8)), &texts->tokens);
        append(&texts->row_ends, &(size_t){COUNT(texts->tokens, Slice)}, sizeof(size_t));
    }
    for (int from_the_end = 0; from_the_end < 2 && !texts->tokens.failed && !texts->row_ends.failed; from_the_end++)
        keep_token_columns(texts, column, pieces, from_the_end);
}

static void read_series(Texts *texts, Column series, bool bare, bool keyed) {
    Slice latest = series.pieces[series.count - 1];
    if (bare) keep_column(texts, series);
    if (bare && (!keyed || count_alnum(latest) == latest.size)) return;
    find_alike(texts, series);
    Column alike = {(Slice *)texts->alike.bytes, COUNT(texts->alike, Slice), series.fresh};
    bool again = texts->alike.size == texts->compared.size;
    for (Py_ssize_t i = 0; again && i < alike.count; i++) again = is_same(alike.pieces[i], ((Slice *)texts->compared.bytes)[i]);
    if (again || texts->alike.failed || texts->shapes.failed) return;
    texts->compared.size = 0;
    append(&texts->compared, texts->alike.bytes, texts->alike.size);
    keep_varying(texts, alike);
}

static PyObject *finish_texts(Texts *texts) {
    List *scratch[] = {&texts->alike, &texts->compared, &texts->shapes, &texts->tokens, &texts->row_ends, &texts->pieces};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(scratch); i++) texts->failed |= scratch[i]->failed, free(scratch[i]->bytes);
    PyObject *lists[2] = {0};
    for (int which = 0; which < 2; which++) {
        if (!texts->failed) lists[which] = texts->lines[which] ? PyDict_Keys(texts->lines[which]) : PyList_New(0);
        Py_XDECREF(texts->lines[which]);
    }
    return texts->failed ? PyErr_NoMemory() : Py_BuildValue("NN", lists[0], lists[1]);
}

/* ---- Lanes ---- */

enum { MAX_FILLED = 8192, HISTORY = 17, MAX_FIELDS = 1024, MAX_FILLED_FIELDS = 256, EDGE = 48 };
enum { KEY, SIZE, ANY, LONG, HEAD, TAIL, WORDS };

static PyObject *words[WORDS];

static Py_ssize_t count_in_last(PyObject *values, Py_ssize_t last, Slice value) {
    Py_ssize_t count = 0, size = values ? PyList_GET_SIZE(values) : 0;
    for (Py_ssize_t i = Py_MAX(0, size - last); i < size; i++) count += is_same(slice_of(PyList_GET_ITEM(values, i)), value);
    return count;
}

/* Takes the reference to `lane`. */
static bool join(PyObject *additions, PyObject *lane, PyObject *value) {
    PyObject *empty = lane ? PyList_New(0) : NULL, *values = empty ? PyDict_SetDefault(additions, lane, empty) : NULL;
    bool joined = values && PyList_Append(values, value) == 0;
    Py_XDECREF(empty);
    Py_XDECREF(lane);
    return joined;
}

/* 1 if the value is a constant, which joins no lane at all; -1 on failure. */
static int sort_bare(PyObject *additions, PyObject *lanes, PyObject *refused, PyObject *key, PyObject *value) {
    Slice text = slice_of(value);
    PyObject *own = PyTuple_Pack(2, words[KEY], key);
    if (!own) return -1;
    PyObject *known = PyDict_GetItem(additions, own);
    if (!known) known = PyDict_GetItem(lanes, own);
    bool retried = PySet_GET_SIZE(refused) && PySet_Contains(refused, own) > 0;
    if (count_in_last(known, 4, text) == 4 && (!retried || count_in_last(known, MAX_FIELDS, text) == PyList_GET_SIZE(known))) {
        Py_DECREF(own);
        return 1;
    }
    bool novel = text.size <= 2 || (count_in_last(known, HISTORY, text) <= retried && !memchr(text.bytes + 1, ' ', text.size - 2));
    if (!join(additions, own, value)) return -1;
    if (!novel || (PyUnicode_GET_LENGTH(key) && !PyUnicode_READ_CHAR(key, 0))) return 0;
    return join(additions, Py_BuildValue("On", words[SIZE], text.size), value) && join(additions, PyTuple_Pack(1, words[ANY]), value) ? 0 : -1;
}

static bool sort_filled(PyObject *additions, PyObject *key, PyObject *value) {
    Slice text = slice_of(value);
    u8 room[MAX_SENTENCE + 1] = {0};
    if (text.size > MAX_SENTENCE) {
        Slice head = first(without_digits(first(text, EDGE), room), EDGE / 2);
        Slice tail = last(without_digits(last(text, EDGE), room + EDGE + 1), EDGE / 2);
        return join(additions, Py_BuildValue("OON", words[LONG], key, bytes_of(head)), value) &&
               join(additions, Py_BuildValue("OON", words[LONG], key, bytes_of(tail)), value);
    }
    Slice shape = without_digits(text, room);
    Py_ssize_t spaces = count_spaces(text);
    return join(additions, Py_BuildValue("ONn", words[HEAD], bytes_of(first(shape, 4)), spaces), value) &&
           join(additions, Py_BuildValue("ONn", words[TAIL], bytes_of(last(shape, 4)), spaces), value);
}

static bool has_types(PyObject *const *arguments, Py_ssize_t count, PyTypeObject *first_type) {
    if (count == 3 && Py_IS_TYPE(arguments[0], first_type) && PyDict_Check(arguments[1]) && PySet_Check(arguments[2])) return true;
    return PyErr_Format(PyExc_TypeError, "expected a %s, a dict and a set", first_type->tp_name), false;
}

static PyObject *sort_fields(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    PyObject *additions = has_types(arguments, count, &PyList_Type) ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0, filled = 0; additions && i < Py_MIN(PyList_GET_SIZE(arguments[0]), MAX_FIELDS); i++) {
        PyObject *field = PyList_GET_ITEM(arguments[0], i), *key = PyTuple_GET_ITEM(field, 0), *value = PyTuple_GET_ITEM(field, 1);
        Py_ssize_t size = PyBytes_GET_SIZE(value);
        int outcome = size && size <= MAX_BARE ? sort_bare(additions, arguments[1], arguments[2], key, value) : 0;
        if (!outcome && size > 6 && size <= MAX_FILLED && ++filled <= MAX_FILLED_FIELDS && !sort_filled(additions, key, value)) outcome = -1;
        if (outcome < 0) Py_CLEAR(additions);
    }
    return additions;
}

static Py_ssize_t total_size(PyObject *values, Py_ssize_t count) {
    Py_ssize_t total = 0;
    while (count--) total += PyBytes_GET_SIZE(PyList_GET_ITEM(values, count));
    return total;
}

static PyObject *extend_lanes(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (!has_types(arguments, count, &PyDict_Type)) return NULL;
    PyObject *lanes = arguments[1], *refused = arguments[2], *lane, *fresh;
    Py_ssize_t growth = 0;
    for (Py_ssize_t at = 0; PyDict_Next(arguments[0], &at, &lane, &fresh);) {
        PyObject *known = PyDict_GetItem(lanes, lane), *values = known ? Py_NewRef(known) : PyList_New(0);
        bool sound = values && !(known && PyDict_DelItem(lanes, lane)) && !PyList_SetSlice(values, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, fresh);
        Py_ssize_t stale = sound ? Py_MAX(0, PyList_GET_SIZE(values) - HISTORY) : 0;
        growth += total_size(fresh, PyList_GET_SIZE(fresh)) - total_size(values, stale);
        sound = sound && !PyList_SetSlice(values, 0, stale, NULL) && !PyDict_SetItem(lanes, lane, values);
        Py_XDECREF(values);
        if (!sound || (PySet_GET_SIZE(refused) && PySet_Discard(refused, lane) < 0)) return NULL;
    }
    return PyLong_FromSsize_t(growth);
}

static void append_slices(List *slices, PyObject *values) {
    for (Py_ssize_t i = 0; values && i < PyList_GET_SIZE(values); i++) push(slices, slice_of(PyList_GET_ITEM(values, i)));
}

static PyObject *column_texts(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (!has_types(arguments, count, &PyDict_Type)) return NULL;
    PyObject *lane, *fresh;
    Texts texts = {0};
    List values = {0};
    for (Py_ssize_t at = 0; !values.failed && PyDict_Next(arguments[0], &at, &lane, &fresh);) {
        PyObject *known = PyDict_GetItem(arguments[1], lane), *name = PyTuple_GET_ITEM(lane, 0);
        if (!known && PyList_GET_SIZE(fresh) < 2) continue;
        values.size = 0;
        append_slices(&values, known), append_slices(&values, fresh);
        if (values.failed) break;
        Column series = {(Slice *)values.bytes, COUNT(values, Slice), PyList_GET_SIZE(fresh)};
        bool keyed = name == words[KEY], bare = keyed || name == words[SIZE] || name == words[ANY];
        read_series(&texts, series, bare, keyed);
        if (known && series.fresh == 1 && PySet_GET_SIZE(arguments[2]) && PySet_Contains(arguments[2], lane) > 0 &&
            is_same_but_for_case(series.pieces[series.count - 1], series.pieces[series.count - 2]))
            series.count--, read_series(&texts, series, bare, keyed);
    }
    texts.failed |= values.failed;
    free(values.bytes);
    return finish_texts(&texts);
}

static PyMethodDef functions[] = {
    FUNCTION(sort_fields, METH_FASTCALL),
    FUNCTION(extend_lanes, METH_FASTCALL),
    FUNCTION(column_texts, METH_FASTCALL),
    {0},
};

bool add_lanes(PyObject *module) {
    static const char *spellings[WORDS] = {"key", "size", "any", "long", "head", "tail"};
    for (int i = 0; i < WORDS; i++)
        if (!(words[i] = PyUnicode_InternFromString(spellings[i]))) return false;
    fill_symbol_tables(), fill_delimiters();
    return !PyModule_AddFunctions(module, functions);
}
