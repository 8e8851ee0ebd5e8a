/* What the kernels share. Nothing here needs the GIL unless it takes or returns a PyObject. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "little-endian only; the Python twins serve elsewhere"
#endif

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE inline __attribute__((always_inline))
/* A second copy of a hot function for newer x86 processors, chosen when the module loads. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define WIDE __attribute__((target_clones("default", "arch=x86-64-v3")))
#else
#define WIDE
#endif
#define COUNT(list, type) ((list).size / sizeof(type))

/* Below this size, giving up the GIL costs more than it saves. */
#define LONG_INPUT (64 * 1024)

static inline PyThreadState *release_gil_for(size_t size) { return size >= LONG_INPUT ? PyEval_SaveThread() : NULL; }

static inline void retake_gil(PyThreadState *state) {
    if (state) PyEval_RestoreThread(state);
}

static inline u64 load64(const u8 *at) {
    u64 word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline bool is_alnum(u8 c) { return ((u8)(c - '0') < 10) | ((u8)((c | 32) - 'a') < 26); }

/* A growing array. Once `failed` is set it stays set, so callers check once at the end. */
typedef struct {
    u8 *bytes;
    size_t size, capacity;
    bool failed;
} List;

static inline bool reserve(List *list, size_t capacity) {
    if (capacity <= list->capacity) return true;
    capacity += capacity / 2 + 64;
    u8 *bytes = realloc(list->bytes, capacity);
    if (!bytes) {
        list->failed = true;
        return false;
    }
    list->bytes = bytes;
    list->capacity = capacity;
    return true;
}

static inline void append(List *list, const void *item, size_t size) {
    if (!size || !reserve(list, list->size + size)) return;
    memcpy(list->bytes + list->size, item, size);
    list->size += size;
}

/* A table or helper that is defined once, in Python. */
static inline PyObject *from_twin(const char *module, const char *name) {
    PyObject *twin = PyImport_ImportModule(module), *found = twin ? PyObject_GetAttrString(twin, name) : NULL;
    Py_XDECREF(twin);
    return found;
}

/* Appends a new reference to a Python list. On failure the list is released and becomes NULL. */
static inline void give(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0)) Py_CLEAR(*list);
    Py_XDECREF(item);
}
