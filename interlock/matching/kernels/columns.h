/* The twin of columns.py, which says what it does. */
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
