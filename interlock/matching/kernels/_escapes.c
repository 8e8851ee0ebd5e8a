/* The twin of escapes.py, which says what it does. */
#include "common.h"
#include "slices.h"

enum { MARGIN = 72, FIRST_MAGIC = 64, LAST_CHARACTER = 0x10FFFF };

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

/* Writes what the backslash at `at` stands for, which is never longer than its escape. Returns the escape's length. */
static int undo_one(Slice text, Py_ssize_t at, u8 **out) {
    u8 name = at + 1 < text.size ? text.bytes[at + 1] : 0;
    int64_t code, low;
    if (SIMPLE[name]) return *(*out)++ = SIMPLE[name], 2;
    if (name == 'x' && (code = number_at(text, at + 2, 2, 16)) >= 0) return *(*out)++ = code, 4;
    if ((code = unit_at(text, at)) >= 0) {
        bool paired = code >> 10 == 0x36 && (low = unit_at(text, at + 6)) >> 10 == 0x37;
        return *out = put_utf8(*out, paired ? 0x10000 + (code & 1023) * 1024 + (low & 1023) : code), paired ? 12 : 6;
    }
    if (name == 'U' && (code = number_at(text, at + 2, 8, 16)) >= 0) return *out = put_character(*out, code), 10;
    for (int count = 1; (name == 'u' || name == 'x') && count <= 6 && at + 3 + count < text.size && text.bytes[at + 2] == '{'; count++)
        if (text.bytes[at + 3 + count] == '}' && (code = number_at(text, at + 3, count, 16)) >= 0)
            return *out = put_character(*out, code), count + 4;
    if ((code = number_at(text, at + 1, 3, 8)) >= 0 && code < 256) return *(*out)++ = code, 4;
    return *(*out)++ = '\\', 1;
}

static PyObject *undo_backslashes(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice text;
    if (PyBytes_AsStringAndSize(argument, (char **)&text.bytes, &text.size) < 0) return NULL;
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

static PyMethodDef methods[] = {
    {"escaped_stretches", escaped_stretches, METH_VARARGS, NULL},
    {"undo_backslashes", undo_backslashes, METH_O, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_escapes", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__escapes(void) {
    for (int c = 1; c < 256; c++) IN_TOKEN[c] = is_alnum(c) || strchr("+/=_-\r\n", c);
    for (int i = 0; i < 9; i++) SIMPLE[(u8) "nrt\"'/bf\\"[i]] = "\n\r\t\"'/\b\f\\"[i];
    for (int i = 0; i < 16; i++) DIGIT[(u8) "0123456789abcdef"[i]] = DIGIT[(u8) "0123456789ABCDEF"[i]] = i + 1;
    return PyModule_Create(&definition);
}
