/* The twin of fields.py, which says what it does. */
#include "common.h"

enum { SAMPLE = 1024 };

static PyObject *spell_number, *NUMBER, *TOOL, *NO_KEY;

typedef struct { PyObject *key, *item; } Pending; /* borrowed from the message */
typedef struct { List pending, keys; PyObject *fields; size_t size; } Walk;

static PyObject *utf8(PyObject *text) { return PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"); }

/* Takes both references. */
static void add_field(Walk *walk, PyObject *key, PyObject *text) {
    walk->size += text ? PyBytes_GET_SIZE(text) + 1 : 0;
    give(&walk->fields, key && text ? PyTuple_Pack(2, key, text) : NULL);
    Py_XDECREF(key);
    Py_XDECREF(text);
}

static void add_members(Walk *walk, PyObject *object, bool is_request) {
    if (!PyDict_GET_SIZE(object)) return;
    if (!reserve(&walk->pending, walk->pending.size + PyDict_GET_SIZE(object) * sizeof(Pending))) return;
    walk->pending.size += PyDict_GET_SIZE(object) * sizeof(Pending);
    Pending *top = (Pending *)(walk->pending.bytes + walk->pending.size);
    PyObject *key, *item;
    for (Py_ssize_t at = 0; walk->fields && PyDict_Next(object, &at, &key, &item);) {
        *--top = (Pending){is_request && PyUnicode_Check(key) && !PyUnicode_CompareWithASCIIString(key, "name") ? TOOL : key, item};
        PyObject *name = utf8(key);
        if (!name) Py_CLEAR(walk->fields);
        else append(&walk->keys, PyBytes_AS_STRING(name), PyBytes_GET_SIZE(name)), append(&walk->keys, "\n", 1);
        Py_XDECREF(name);
    }
}

static void visit(Walk *walk, PyObject *key, PyObject *item) {
    if (PyUnicode_Check(item)) {
        add_field(walk, Py_NewRef(key), utf8(item));
    } else if (PyDict_Check(item)) {
        add_members(walk, item, !PyUnicode_GET_LENGTH(key) || !PyUnicode_CompareWithASCIIString(key, "params"));
    } else if (PyList_Check(item) || PyTuple_Check(item)) {
        for (Py_ssize_t i = PySequence_Fast_GET_SIZE(item); i--;)
            append(&walk->pending, &(Pending){key, PySequence_Fast_GET_ITEM(item, i)}, sizeof(Pending));
    } else if (PyBytes_Check(item)) {
        add_field(walk, Py_NewRef(key), Py_NewRef(item));
    } else if (item != Py_None && !PyBool_Check(item)) {
        PyObject *text = PyObject_CallOneArg(spell_number, item);
        add_field(walk, text ? PyUnicode_Concat(NUMBER, key) : NULL, text);
    }
}

static PyObject *joined(const Walk *walk) {
    size_t keys = walk->keys.size - (walk->keys.size > 0);
    PyObject *data = PyBytes_FromStringAndSize(NULL, walk->size + keys);
    if (!data) return NULL;
    char *out = PyBytes_AS_STRING(data);
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(walk->fields); i++) {
        PyObject *text = PyTuple_GET_ITEM(PyList_GET_ITEM(walk->fields, i), 1);
        memcpy(out, PyBytes_AS_STRING(text), PyBytes_GET_SIZE(text));
        out += PyBytes_GET_SIZE(text), *out++ = '\n';
    }
    if (keys) memcpy(out, walk->keys.bytes, keys);
    return data;
}

static PyObject *flatten(PyObject *Py_UNUSED(module), PyObject *value) {
    Walk walk = {.fields = PyList_New(0)};
    if (walk.fields) visit(&walk, NO_KEY, value);
    while (walk.fields && walk.pending.size) {
        Pending next = *(Pending *)(walk.pending.bytes + (walk.pending.size -= sizeof(Pending)));
        visit(&walk, next.key, next.item);
    }
    PyObject *data = !walk.fields ? NULL : walk.pending.failed || walk.keys.failed ? PyErr_NoMemory() : joined(&walk);
    PyObject *result = data ? PyTuple_Pack(2, data, walk.fields) : NULL;
    Py_XDECREF(data);
    Py_XDECREF(walk.fields);
    free(walk.pending.bytes), free(walk.keys.bytes);
    return result;
}

static PyObject *digits_in(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    Py_ssize_t stride = size / SAMPLE | 1;
    u32 count = 0;
    if (stride == 1) for (Py_ssize_t at = 0; at < size; at++) count += (u8)(data[at] - '0') < 10;
    else for (Py_ssize_t at = 0; at < size; at += stride) count += (u8)(data[at] - '0') < 10;
    return PyLong_FromSsize_t(stride * count);
}

static PyMethodDef methods[] = {{"flatten", flatten, METH_O, NULL}, {"digits_in", digits_in, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_fields", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__fields(void) {
    spell_number = from_twin("interlock.matching.kernels.fields", "spell_number");
    NUMBER = spell_number ? from_twin("interlock.matching.kernels.fields", "NUMBER") : NULL;
    TOOL = NUMBER ? from_twin("interlock.matching.kernels.fields", "TOOL") : NULL;
    NO_KEY = TOOL ? PyUnicode_FromString("") : NULL;
    return NO_KEY ? PyModule_Create(&definition) : NULL;
}
