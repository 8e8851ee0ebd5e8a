/* The twin of walking.py, which says what it does. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

enum { SHALLOW = 32 };

typedef struct { PyObject *container; Py_ssize_t at; } Level; /* borrowed: no Python code runs during a walk */

static PyObject *next_member(Level *level) {
    PyObject *item;
    if (PyDict_CheckExact(level->container)) return PyDict_Next(level->container, &level->at, NULL, &item) ? item : NULL;
    return level->at < PyList_GET_SIZE(level->container) ? PyList_GET_ITEM(level->container, level->at++) : NULL;
}

/* Adds the strings to `found`, if given. 1 as soon as there are more than `limit` levels, and -1 on failure. */
static int walk(PyObject *item, PyObject *found, Py_ssize_t limit) {
    Level first[SHALLOW], *levels = first;
    Py_ssize_t depth = 0, room = SHALLOW;
    int outcome = 0;
    while (item && !outcome) {
        if (PyUnicode_CheckExact(item)) {
            if (found) outcome = PyList_Append(found, item);
        } else if (PyDict_CheckExact(item) || PyList_CheckExact(item)) {
            if ((outcome = depth >= limit)) break;
            if (depth == room) {
                Level *more = PyMem_New(Level, 2 * room);
                if ((outcome = more ? 0 : (PyErr_NoMemory(), -1))) break;
                memcpy(more, levels, depth * sizeof *more);
                if (levels != first) PyMem_Free(levels);
                levels = more, room *= 2;
            }
            levels[depth++] = (Level){item, 0};
        }
        for (item = NULL; depth && !(item = next_member(levels + depth - 1));) depth--;
    }
    if (levels != first) PyMem_Free(levels);
    return outcome;
}

static PyObject *strings_in(PyObject *Py_UNUSED(module), PyObject *value) {
    PyObject *found = PyList_New(0);
    if (found && walk(value, found, PY_SSIZE_T_MAX) < 0) Py_CLEAR(found);
    return found;
}

static PyObject *is_deeper_than(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "expected a value and a number of levels");
    Py_ssize_t limit = PyLong_AsSsize_t(arguments[1]);
    int deeper = limit == -1 && PyErr_Occurred() ? -1 : walk(arguments[0], NULL, limit);
    return deeper < 0 ? NULL : PyBool_FromLong(deeper);
}

static PyMethodDef methods[] = {
    {"strings_in", strings_in, METH_O, NULL},
    {"is_deeper_than", (PyCFunction)(void (*)(void))is_deeper_than, METH_FASTCALL, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_walking", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__walking(void) { return PyModule_Create(&definition); }
