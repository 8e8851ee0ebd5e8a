/* The twin of signs.py, which says what it does. */
#include "common.h"
#include "signs.h"

enum { CLUSTER_GAP = 192, TEXT_SIDE = 32 };

typedef struct { PyObject_HEAD Signs signs; } Finder;
typedef struct { Py_ssize_t kind, first, last; } Cluster;

static bool IS_CONTROL[256];

static bool is_text(const u8 *data, size_t size) {
    bool controls = false;
    for (size_t i = 0; i < size; i++) controls |= IS_CONTROL[data[i]];
    return !controls;
}

static WIDE void find_clusters(const Signs *signs, const u8 *data, size_t size, List *clusters) {
    size_t latest[FIRST_MAGIC] = {0}; /* each kind's last cluster, counting from 1 */
    u64 found = 0;
    for (size_t at = 0; (at = next_sign(signs, data, size, at, size, false, &found)) < size && !clusters->failed; at++) {
        size_t before = Py_MIN(at, TEXT_SIDE);
        if (!is_text(data + at - before, before) && !is_text(data + at, Py_MIN(size - at, TEXT_SIDE))) found &= signs->magic;
        for (; found && !clusters->failed; found &= found - 1) {
            int kind = signs->kinds[__builtin_ctzll(found)];
            Cluster *open = kind < FIRST_MAGIC && latest[kind] ? (Cluster *)clusters->bytes + latest[kind] - 1 : NULL;
            if (open && at - open->last <= CLUSTER_GAP) {
                open->last = at;
                continue;
            }
            append(clusters, &(Cluster){kind, at, at}, sizeof(Cluster));
            if (kind < FIRST_MAGIC) latest[kind] = COUNT(*clusters, Cluster);
        }
    }
}

static PyObject *finder_clusters(Finder *self, PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    List clusters = {0};
    PyThreadState *state = release_gil_for(size);
    find_clusters(&self->signs, (u8 *)data, size, &clusters);
    retake_gil(state);
    PyObject *found = clusters.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(clusters, Cluster); i++) {
        Cluster cluster = ((Cluster *)clusters.bytes)[i];
        give(&found, Py_BuildValue("nnn", cluster.kind, cluster.first, cluster.last));
    }
    free(clusters.bytes);
    return found;
}

static PyObject *finder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *signs;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &signs)) return NULL;
    Finder *self = (Finder *)type->tp_alloc(type, 0);
    if (self && !read_signs(&self->signs, signs)) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyMethodDef methods[] = {{"clusters", (PyCFunction)finder_clusters, METH_O, NULL}, {0}};

static PyTypeObject FinderType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.matching.kernels._signs.SignFinder",
    .tp_basicsize = sizeof(Finder), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = finder_new, .tp_methods = methods,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_signs", .m_size = -1};

PyMODINIT_FUNC PyInit__signs(void) {
    for (int c = 1; c < 256; c++) IS_CONTROL[c] = c < 9 || (c > 13 && c < 32) || strchr("\x7f\xc0\xc1\xf5\xf7\xf8\xf9\xfd\xfe\xff", c);
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &FinderType) < 0) Py_CLEAR(module);
    return module;
}
