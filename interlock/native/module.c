/* The extension module. It imports nothing as it loads, because every hook's process waits for that. */
#include "native.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "interlock.native._compiled", .m_size = -1};

PyMODINIT_FUNC PyInit__compiled(void) {
    bool (*const jobs[])(PyObject *) = {add_escapes, add_lanes, add_message, add_radix, add_search, add_sieve, add_signs, add_windows};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof jobs / sizeof *jobs; i++)
        if (!jobs[i](module)) Py_CLEAR(module);
    return module;
}
