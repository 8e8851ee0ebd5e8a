/* The twin of screen.py, which says what it does. Each test gives 1 for yes, 0 for no and -1 on failure. */
#include "common.h"

enum { MAX_SCREENED = 8192, MAX_WORK = 4 * MAX_SCREENED, LEVELS = 8, DECODING = 2, HEAD = 16 };
enum { FIND_SIGNS, DECODE_RADIX, WITHOUT_SEPARATORS, PEELERS };
enum { LINES, SCRAPS, PACKED };

static int gives_nothing(PyObject *function, PyObject *data) {
    PyObject *found = PyObject_CallOneArg(function, data);
    int nothing = found ? PyObject_Not(found) : -1;
    Py_XDECREF(found);
    return nothing;
}

static int matches_nothing(PyObject *data, PyObject *finders) {
    int nothing = 1;
    for (Py_ssize_t i = 0; nothing > 0 && i < PyList_GET_SIZE(finders); i++) nothing = gives_nothing(PyList_GET_ITEM(finders, i), data);
    return nothing;
}

static bool has_latin1_control(PyObject *data) {
    const u8 *at = (u8 *)PyBytes_AS_STRING(data), *end = at + PyBytes_GET_SIZE(data);
    while ((at = memchr(at, 0xC2, end - at)) && ++at < end)
        if ((u8)(*at - 0x80) < 32) return true;
    return false;
}

static int runs_out(PyObject *data, PyObject *finders, PyObject *peelers, int levels, size_t *work) {
    if (levels <= 0 || (*work += PyBytes_GET_SIZE(data)) > MAX_WORK || has_latin1_control(data)) return 0;
    int plain = gives_nothing(PyTuple_GET_ITEM(peelers, FIND_SIGNS), data);
    if (plain > 0) plain = matches_nothing(data, finders);
    if (plain <= 0) return plain;

    PyObject *decoded = PyObject_CallOneArg(PyTuple_GET_ITEM(peelers, DECODE_RADIX), data);
    if (!decoded) return -1;
    plain = !PyList_GET_SIZE(PyTuple_GET_ITEM(decoded, PACKED));
    for (int part = LINES; part <= SCRAPS; part++)
        for (Py_ssize_t i = 0; plain > 0 && i < PyList_GET_SIZE(PyTuple_GET_ITEM(decoded, part)); i++) {
            PyObject *text = PyTuple_GET_ITEM(PyList_GET_ITEM(PyTuple_GET_ITEM(decoded, part), i), 1);
            plain = part == LINES ? runs_out(text, finders, peelers, levels - DECODING, work) : matches_nothing(text, finders);
        }
    Py_DECREF(decoded);
    if (plain <= 0) return plain;

    PyObject *joined = PyObject_CallOneArg(PyTuple_GET_ITEM(peelers, WITHOUT_SEPARATORS), data);
    if (!joined) return -1;
    for (Py_ssize_t i = 0; plain > 0 && i < PyTuple_GET_SIZE(joined); i++)
        if (PyBytes_GET_SIZE(PyTuple_GET_ITEM(joined, i))) plain = runs_out(PyTuple_GET_ITEM(joined, i), finders, peelers, levels - 1, work);
    Py_DECREF(joined);
    return plain;
}

static PyObject *is_plain(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count != 3 || !PyBytes_Check(arguments[0]) || !PyList_Check(arguments[1]) || !PyTuple_Check(arguments[2]) ||
        PyTuple_GET_SIZE(arguments[2]) != PEELERS)
        return PyErr_Format(PyExc_TypeError, "expected bytes, a list of finders and a tuple of peelers");
    const u8 *data = (u8 *)PyBytes_AS_STRING(arguments[0]);
    Py_ssize_t size = PyBytes_GET_SIZE(arguments[0]);
    int plain = size <= MAX_SCREENED;
    for (Py_ssize_t at = 0; at < Py_MIN(size, HEAD); at++) plain &= ((u8)(data[at] - ' ') < 95) | ((u8)(data[at] - '\t') < 5);
    if (plain) plain = runs_out(arguments[0], arguments[1], arguments[2], LEVELS, &(size_t){0});
    return plain < 0 ? NULL : PyBool_FromLong(plain);
}

static PyMethodDef methods[] = {{"is_plain", (PyCFunction)(void (*)(void))is_plain, METH_FASTCALL, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_screen", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__screen(void) { return PyModule_Create(&definition); }
