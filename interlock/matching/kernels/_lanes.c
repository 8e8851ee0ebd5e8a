/* The twin of lanes.py and columns.py, which say what they do. */
#include "common.h"
#include "slices.h"
#include "readings.h"
#include "columns.h"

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

static PyMethodDef methods[] = {
    {"sort_fields", (PyCFunction)(void (*)(void))sort_fields, METH_FASTCALL, NULL},
    {"extend_lanes", (PyCFunction)(void (*)(void))extend_lanes, METH_FASTCALL, NULL},
    {"column_texts", (PyCFunction)(void (*)(void))column_texts, METH_FASTCALL, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_lanes", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__lanes(void) {
    static const char *spellings[WORDS] = {"key", "size", "any", "long", "head", "tail"};
    for (int i = 0; i < WORDS; i++)
        if (!(words[i] = PyUnicode_InternFromString(spellings[i]))) return NULL;
    fill_symbol_tables(), fill_delimiters();
    return PyModule_Create(&definition);
}
