/* The C twins of this package's modules, as one extension. */
#include "../../proof/kernels/common.h"

typedef struct { const u8 *data; size_t size; } Bytes;
typedef struct { size_t start, end; } Span;

static bool expect(Py_ssize_t count, Py_ssize_t wanted) {
    return count == wanted || PyErr_Format(PyExc_TypeError, "expected %zd arguments", wanted);
}

static bool read_bytes(PyObject *argument, Bytes *bytes) {
    if (!PyBytes_Check(argument)) return PyErr_SetString(PyExc_TypeError, "expected bytes"), false;
    *bytes = (Bytes){(const u8 *)PyBytes_AS_STRING(argument), PyBytes_GET_SIZE(argument)};
    return true;
}

static bool read_size(PyObject *argument, size_t *size) {
    Py_ssize_t number = PyLong_AsSsize_t(argument);
    if (number < 0 && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "expected no negative number");
    *size = number;
    return number >= 0;
}

static PyObject *numbers(int count, const size_t *values) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromSize_t(values[i]);
        if (number) PyTuple_SET_ITEM(tuple, i, number);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

#include "letters.h"
#include "sieve.h"
#include "wrapped.h"

static PyMethodDef functions[] = {
    {"base64_starts", (PyCFunction)(void (*)(void))base64_starts, METH_FASTCALL, NULL},
    {"escaped_lines", escaped_lines, METH_O, NULL},
    {"filler", filler, METH_O, NULL},
    {"noise", noise, METH_O, NULL},
    {"unescape", unescape, METH_O, NULL},
    {"words", words, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_twins", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__twins(void) {
    prepare_letters();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &SieveType) < 0) Py_CLEAR(module);
    return module;
}
