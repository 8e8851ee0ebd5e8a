/* Escapes and separators. escapes.py says what each function does. */
#include "native.h"
#include "signs.h"

/* ---- Backslash escapes ---- */

enum { MARGIN = 72, LAST_CHARACTER = 0x10FFFF };

static bool IN_TOKEN[256];
static u8 SIMPLE[256], DIGIT[256]; /* a digit's value plus one */

typedef struct { Py_ssize_t start, end; } Range;

static void widen(Slice text, List *known, Py_ssize_t first, Py_ssize_t last) {
    Range *latest = known->size ? (Range *)(known->bytes + known->size) - 1 : NULL;
    Py_ssize_t floor = latest ? latest->end : 0, start = Py_MAX(first - MARGIN, floor), end = Py_MIN(last + MARGIN, text.size);
    if (last + MARGIN <= floor) return;
    while (start > floor && IN_TOKEN[text.bytes[start - 1]]) start--;
    while (end < text.size && IN_TOKEN[text.bytes[end]]) end++;
    if (latest && start == floor) latest->end = end;
    else append(known, &(Range){start, end}, sizeof(Range));
}

static bool put_stretches(PyObject *stretches, int kind, Slice text, const List *known) {
    PyObject *key = PyLong_FromLong(kind), *list = known->failed ? PyErr_NoMemory() : PyList_New(0);
    const Range *ranges = (Range *)known->bytes;
    for (size_t i = 0; i < COUNT(*known, Range); i++) give(&list, bytes_of(inner(text, ranges[i].start, text.size - ranges[i].end)));
    bool put = key && list && !PyDict_SetItem(stretches, key, list);
    Py_XDECREF(key);
    Py_XDECREF(list);
    return put;
}

static PyObject *escaped_stretches(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *data, *clusters;
    if (!PyArg_ParseTuple(arguments, "SO!", &data, &PyList_Type, &clusters)) return NULL;
    Slice text = slice_of(data);
    List known[FIRST_MAGIC] = {0};
    PyObject *stretches = PyDict_New();
    for (Py_ssize_t i = 0, kind, first, last; stretches && i < PyList_GET_SIZE(clusters); i++) {
        if (!PyArg_ParseTuple(PyList_GET_ITEM(clusters, i), "nnn", &kind, &first, &last)) Py_CLEAR(stretches);
        else if (kind < 0 || first < 0 || first > last || last >= text.size) Py_SETREF(stretches, PyErr_Format(PyExc_ValueError, "a cluster is out of range"));
        else if (kind < FIRST_MAGIC) widen(text, known + kind, first, last);
    }
    for (int kind = 0; kind < FIRST_MAGIC; kind++) {
        if (stretches && (known[kind].size || known[kind].failed) && !put_stretches(stretches, kind, text, known + kind)) Py_CLEAR(stretches);
        free(known[kind].bytes);
    }
    return stretches;
}

/* The number that `count` digits spell at `at`, or -1. */
static int64_t number_at(Slice text, Py_ssize_t at, int count, int base) {
    int64_t number = 0;
    for (int k = 0; k < count; k++) {
        if (at + k >= text.size || (u8)(DIGIT[text.bytes[at + k]] - 1) >= base) return -1;
        number = number * base + DIGIT[text.bytes[at + k]] - 1;
    }
    return number;
}

static u8 *put_utf8(u8 *out, u32 code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (more ? 0xFF80 >> more : 0) | code >> 6 * more;
    while (more--) *out++ = 0x80 | (code >> 6 * more & 63);
    return out;
}

static u8 *put_character(u8 *out, int64_t code) {
    return code < 256 ? (*out = code, out + 1) : put_utf8(out, Py_MIN(code, LAST_CHARACTER));
}

static int64_t unit_at(Slice text, Py_ssize_t at) {
    return at + 1 < text.size && !memcmp(text.bytes + at, "\\u", 2) ? number_at(text, at + 2, 4, 16) : -1;
}

/* Writes the character of a `\uXXXX` at `at`, or of a surrogate pair. Returns the escape's length, or 0 if it is neither. */
static int undo_units(Slice text, Py_ssize_t at, u8 **out) {
    int64_t code = unit_at(text, at), low = code >> 10 == 0x36 ? unit_at(text, at + 6) : -1;
    if (code < 0) return 0;
    bool paired = low >> 10 == 0x37;
    *out = put_utf8(*out, paired ? 0x10000 + (code & 1023) * 1024 + (low & 1023) : code);
    return paired ? 12 : 6;
}

/* Writes what the backslash at `at` stands for, which is never longer than its escape. Returns the escape's length. */
static int undo_one(Slice text, Py_ssize_t at, u8 **out) {
    u8 name = at + 1 < text.size ? text.bytes[at + 1] : 0;
    int64_t code;
    if (SIMPLE[name]) return *(*out)++ = SIMPLE[name], 2;
    if (name == 'x' && (code = number_at(text, at + 2, 2, 16)) >= 0) return *(*out)++ = code, 4;
    int length = undo_units(text, at, out);
    if (length) return length;
    if (name == 'U' && (code = number_at(text, at + 2, 8, 16)) >= 0) return *out = put_character(*out, code), 10;
    for (int count = 1; (name == 'u' || name == 'x') && count <= 6 && at + 3 + count < text.size && text.bytes[at + 2] == '{'; count++)
        if (text.bytes[at + 3 + count] == '}' && (code = number_at(text, at + 3, count, 16)) >= 0)
            return *out = put_character(*out, code), count + 4;
    if ((code = number_at(text, at + 1, 3, 8)) >= 0 && code < 256) return *(*out)++ = code, 4;
    return *(*out)++ = '\\', 1;
}

static PyObject *undo_backslashes(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice text;
    if (!read_bytes(argument, &text)) return NULL;
    u8 *start = malloc(text.size + 1), *out = start;
    if (!start) return PyErr_NoMemory();
    PyThreadState *state = release_gil_for(text.size);
    for (Py_ssize_t at = 0; at < text.size;) {
        const u8 *backslash = memchr(text.bytes + at, '\\', text.size - at);
        Py_ssize_t plain = (backslash ? backslash - text.bytes : text.size) - at;
        memcpy(out, text.bytes + at, plain);
        out += plain, at += plain;
        if (backslash) at += undo_one(text, at, &out);
    }
    retake_gil(state);
    PyObject *undone = bytes_of((Slice){start, out - start});
    free(start);
    return undone;
}

/* ---- Texts that wrap another text ---- */

static inline bool in_base64(u8 c) { return is_alnum(c) | (c == '+') | (c == '/') | (c == '-') | (c == '_'); }

static PyObject *base64_starts(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    Slice text;
    size_t least;
    if (!expect(count, 2) || !read_bytes(arguments[0], &text) || !read_size(arguments[1], &least)) return NULL;
    if (!least) return PyErr_Format(PyExc_ValueError, "a run has at least one byte");
    List starts = {0};
    PyThreadState *state = release_gil_for(text.size);
    /* Reading each window from its end skips most of an ordinary text. */
    for (size_t start = 0; start + least <= (size_t)text.size;) {
        size_t at = start + least;
        while (at > start && in_base64(text.bytes[at - 1])) at--;
        if (at == start) {
            append(&starts, &start, sizeof start);
            for (at += least; at < (size_t)text.size && in_base64(text.bytes[at]);) at++;
        }
        start = at;
    }
    retake_gil(state);
    PyObject *found = starts.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(starts, size_t); i++) give(&found, PyLong_FromSize_t(((size_t *)starts.bytes)[i]));
    free(starts.bytes);
    return found;
}

static size_t opening_length(const u8 *data, size_t size, bool is_first) {
    if (is_first && size >= 2 && data[0] == '[' && (data[1] == '"' || data[1] == '\'')) return 2;
    if (size >= 3 && !memcmp(data, "\":\"", 3)) return 3;
    return size >= 4 && !memcmp(data, "\": \"", 4) ? 4 : 0;
}

static void append_opened(List *out, const u8 *line, size_t size) {
    bool is_first = !out->size;
    if (!reserve(out, out->size + size + 1)) return;
    if (!is_first) out->bytes[out->size++] = '\n';
    for (size_t at = 0, length; at < size; at += length ? length : 1) {
        length = line[at] == '"' || !at ? opening_length(line + at, size - at, is_first && !at) : 0;
        out->bytes[out->size++] = length ? '\n' : line[at];
    }
}

static PyObject *escaped_lines(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice text;
    if (!read_bytes(argument, &text)) return NULL;
    List out = {0};
    const u8 *end = text.bytes + text.size;
    for (const u8 *at = text.bytes; (at = memchr(at, '\\', end - at)) && ++at < end;) {
        if (!memchr("n\"'/u", *at, 5)) continue;
        const u8 *line = at, *line_end = memchr(at, '\n', end - at);
        while (line > text.bytes && line[-1] != '\n') line--;
        at = line_end ? line_end : end;
        append_opened(&out, line, at - line);
    }
    PyObject *lines = out.failed ? PyErr_NoMemory() : PyBytes_FromStringAndSize((char *)out.bytes, out.size);
    free(out.bytes);
    return lines;
}

static PyObject *unescape(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice text;
    PyObject *plain = read_bytes(argument, &text) ? PyBytes_FromStringAndSize(NULL, text.size) : NULL;
    if (!plain) return NULL;
    u8 *start = (u8 *)PyBytes_AS_STRING(plain), *out = start;
    for (Py_ssize_t at = 0, length; at < text.size; at += length) {
        u8 name = text.bytes[at] == '\\' && at + 1 < text.size ? text.bytes[at + 1] : 0;
        if (SIMPLE[name] && name != 'b' && name != 'f') *out++ = SIMPLE[name], length = 2;
        else if (name != 'u' || !(length = undo_units(text, at, &out))) *out++ = text.bytes[at], length = 1;
    }
    _PyBytes_Resize(&plain, out - start);
    return plain;
}

/* ---- Separators ---- */

enum { MAX_PERIOD = 132, SHORT_PERIOD = 10, LONG_WORD = 7, MIN_PAYLOAD = 8, MAX_OVERLAP = 256, SHORT_TEXT = 2048, BLOCK = 1024 };
enum { BINARY_REPEATS = 3, MAX_ROW = 24, MIN_ROWS = 3 };

static u8 NEEDED[256]; /* how many times a gap must repeat; 0 if the byte is no separator */

static bool is_constant(const u8 *data, size_t first, size_t last, size_t period) {
    if (is_alnum(data[first])) return false;
    for (size_t at = first; at <= last; at += period)
        if (data[at] != data[first]) return false;
    return true;
}

static bool has_control(const u8 *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((u8)(data[i] - 1) < 8 || (u8)(data[i] - 14) < 18) return true;
    return false;
}

static bool is_word(const u8 *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!is_lower(data[i])) return false;
    return true;
}

static bool is_label(const u8 *data, size_t start, size_t end, size_t period) {
    bool constant = true, counting = true;
    for (size_t at = start; at < end && (constant || counting); at += period) {
        u8 before = data[at == start ? at : at - period], digit = data[at] == ' ' ? 0 : data[at] - '0';
        constant &= data[at] == before;
        counting = counting && digit < 10 && (digit + 10 - (before == ' ' ? 0 : before - '0')) % 10 <= 1;
    }
    return constant || counting;
}

static void append_without_labels(const u8 *data, size_t size, size_t start, size_t end, size_t period, size_t group, List *out) {
    size_t kept[MAX_ROW], count = 0, edge = period * (end - start > (MIN_ROWS + 1) * period);
    for (size_t column = 0; column < group; column++)
        if (!is_label(data, start + edge + column, end - edge, period)) kept[count++] = column;
    if (!count || count == group) return;
    for (size_t next = start; next < end + 2 * period; next += period)
        for (size_t i = 0; i < count; i++)
            if (next + kept[i] >= period && next + kept[i] - period < size) append(out, data + next + kept[i] - period, 1);
    append(out, "\n", 1);
}

/* Copies out the groups round the separator at `at`. Returns where they end, or 0 if they are not worth it. */
static size_t join_groups(const u8 *data, size_t size, size_t at, size_t period, size_t floor, List *out) {
    size_t first = at, last = at, left = 0, right = 0;
    while (first >= floor + period && data[first - period] == data[at]) first -= period;
    while (last + period < size && data[last + period] == data[at]) last += period;
    if (last - first < 2 * period) return 0;
    while (left + 2 < period && is_constant(data, first + period - left - 1, last - left - 1, period)) left++;
    while (left + right + 2 < period && is_constant(data, first + right + 1, last - period + right + 1, period)) right++;
    size_t group = period - 1 - left - right, end = Py_MIN(size, last + right + 1 + group);
    if (((last - first) / period + 2) * group < MIN_PAYLOAD) return last;
    if (first > left) {
        size_t lead = Py_MIN(first - left, group);
        append(out, data + first - left - lead, lead);
        if (first - left > group && is_word(data + first - left - group - 1, group + 1)) append(out, "\n", 1);
    }
    for (size_t from = first + right + 1; from < end; from += period) append(out, data + from, Py_MIN(group, end - from));
    append(out, "\n", 1);
    if (period <= MAX_ROW && last - first >= MIN_ROWS * period)
        append_without_labels(data, size, first + right + 1, last, period, group, out);
    return last;
}

static WIDE void find_groups(const u8 *data, size_t size, List out[2]) {
    struct { size_t last; u32 gap, repeats; } seen[256] = {0};
    size_t done = 0, needed_spaces = size > SHORT_TEXT ? 6 : 4;
    for (size_t block = 1; block < size; block += BLOCK) {
        uint16_t candidates[BLOCK];
        size_t count = 0;
        u8 is_candidate[BLOCK];
        size_t stop = Py_MIN(BLOCK, size - block);
        for (size_t i = 0; i < stop; i++)
            is_candidate[i] = !is_alnum(data[block + i]) & (data[block + i] < 0xC0) & (data[block + i] != data[block + i - 1]);
        _Pragma("GCC unroll 8")
        for (size_t i = 0; i < stop; i++) candidates[count] = i, count += is_candidate[i];
        for (size_t i = 0; i < count; i++) {
            size_t at = block + candidates[i];
            u8 c = data[at];
            size_t gap = at - seen[c].last, repeats = (seen[c].repeats + 1) & -(size_t)((u32)gap == seen[c].gap);
            seen[c].last = at, seen[c].gap = gap, seen[c].repeats = repeats;
            if (!RARELY(repeats >= NEEDED[c]) || gap < 2 || gap > MAX_PERIOD || at <= done) continue;
            if (c == ' ' && repeats < (gap == 2 ? 2 : needed_spaces - 2 * (gap >= LONG_WORD))) continue;
            bool is_row = c == '\n' && gap <= MAX_ROW && repeats >= MIN_ROWS - 1;
            if (gap > SHORT_PERIOD && !is_row && memchr(data + at - gap + 2, ' ', gap - 3)) continue;
            if (repeats < BINARY_REPEATS && has_control(data + at - gap + 1, gap - 1)) continue;
            if (out[0].size + out[1].size >= at + MAX_OVERLAP) continue;
            size_t overlap = Py_MIN(at + MAX_OVERLAP - out[0].size - out[1].size, MAX_OVERLAP);
            size_t end = join_groups(data, size, at, gap, done - Py_MIN(done, overlap), out + (c == 0));
            if (end) done = end;
        }
    }
}

static PyObject *without_separators(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    List out[2] = {0};
    PyThreadState *state = release_gil_for(size);
    find_groups((u8 *)data, size, out);
    retake_gil(state);
    PyObject *result = out[0].failed || out[1].failed
        ? PyErr_NoMemory()
        : Py_BuildValue("NN", PyBytes_FromStringAndSize((char *)out[0].bytes, out[0].size),
                        PyBytes_FromStringAndSize((char *)out[1].bytes, out[1].size));
    free(out[0].bytes), free(out[1].bytes);
    return result;
}

static PyMethodDef functions[] = {
    FUNCTION(escaped_stretches, METH_VARARGS),
    FUNCTION(undo_backslashes, METH_O),
    FUNCTION(base64_starts, METH_FASTCALL),
    FUNCTION(escaped_lines, METH_O),
    FUNCTION(unescape, METH_O),
    FUNCTION(without_separators, METH_O),
    {0},
};

bool add_escapes(PyObject *module) {
    for (int c = 1; c < 256; c++) IN_TOKEN[c] = is_alnum(c) || strchr("+/=_-\r\n", c);
    for (int i = 0; i < 9; i++) SIMPLE[(u8) "nrt\"'/bf\\"[i]] = "\n\r\t\"'/\b\f\\"[i];
    for (int i = 0; i < 16; i++) DIGIT[(u8) "0123456789abcdef"[i]] = DIGIT[(u8) "0123456789ABCDEF"[i]] = i + 1;
    for (int c = 0; c < 256; c++)
        NEEDED[c] = c >= 0xC0 || is_alnum(c) ? 0 : c >= 0x80 || c == ' ' ? 2 : 1;
    return !PyModule_AddFunctions(module, functions);
}
