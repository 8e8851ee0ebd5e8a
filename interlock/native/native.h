/* What the C files share. Nothing here needs the GIL unless it takes or returns a PyObject. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "little-endian only; the Python fallback serves elsewhere"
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
#define FUNCTION(name, flags) {#name, (PyCFunction)(void (*)(void))name, flags, NULL}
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

static inline bool is_lower(u8 c) { return (u8)(c - 'a') < 26; }
static inline bool is_upper(u8 c) { return (u8)(c - 'A') < 26; }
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
static inline PyObject *from_python(const char *module, const char *name) {
    PyObject *source = PyImport_ImportModule(module), *found = source ? PyObject_GetAttrString(source, name) : NULL;
    Py_XDECREF(source);
    return found;
}

/* Appends a new reference to a Python list. On failure the list is released and becomes NULL. */
static inline void give(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0)) Py_CLEAR(*list);
    Py_XDECREF(item);
}

typedef struct { size_t start, end; } Span;

/* Parts of bytes objects that someone else keeps alive. */
typedef struct { const u8 *bytes; Py_ssize_t size; } Slice;

static inline Slice slice_of(PyObject *bytes) { return (Slice){(u8 *)PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes)}; }
static inline PyObject *bytes_of(Slice text) { return PyBytes_FromStringAndSize((char *)text.bytes, text.size); }
static inline void push(List *slices, Slice text) { append(slices, &text, sizeof text); }
static inline Slice first(Slice text, Py_ssize_t size) { return (Slice){text.bytes, Py_MIN(size, text.size)}; }
static inline Slice last(Slice text, Py_ssize_t size) { return size < text.size ? (Slice){text.bytes + text.size - size, size} : text; }
static inline Slice inner(Slice text, Py_ssize_t head, Py_ssize_t tail) { return (Slice){text.bytes + head, text.size - head - tail}; }
static inline bool is_same(Slice one, Slice other) { return one.size == other.size && !memcmp(one.bytes, other.bytes, one.size); }

static inline bool is_same_but_for_case(Slice one, Slice other) {
    bool same = one.size == other.size;
    for (Py_ssize_t i = 0; same && i < one.size; i++) same = Py_TOLOWER(one.bytes[i]) == Py_TOLOWER(other.bytes[i]);
    return same;
}

static inline Py_ssize_t count_spaces(Slice text) {
    Py_ssize_t count = 0;
    for (Py_ssize_t i = 0; i < text.size; i++) count += text.bytes[i] == ' ';
    return count;
}

static inline Py_ssize_t count_alnum(Slice text) {
    Py_ssize_t count = 0;
    for (Py_ssize_t i = 0; i < text.size; i++) count += is_alnum(text.bytes[i]);
    return count;
}

static inline Slice without_digits(Slice text, u8 *room) {
    Py_ssize_t size = 0;
    for (Py_ssize_t i = 0; i < text.size; i++) room[size] = text.bytes[i], size += (u8)(text.bytes[i] - '0') >= 10;
    return (Slice){room, size};
}

static inline Py_ssize_t shared_head(Slice one, Slice other) {
    Py_ssize_t size = 0, most = Py_MIN(one.size, other.size);
    while (size + 8 <= most && load64(one.bytes + size) == load64(other.bytes + size)) size += 8;
    while (size < most && one.bytes[size] == other.bytes[size]) size++;
    return size;
}

static inline Py_ssize_t shared_tail(Slice one, Slice other) {
    Py_ssize_t size = 0, most = Py_MIN(one.size, other.size);
    while (size < most && one.bytes[one.size - 1 - size] == other.bytes[other.size - 1 - size]) size++;
    return size;
}

/* Arguments and results. Each reader sets a Python error when it gives false. */
static inline bool expect(Py_ssize_t count, Py_ssize_t wanted) {
    return count == wanted || PyErr_Format(PyExc_TypeError, "expected %zd arguments", wanted);
}

static inline bool read_bytes(PyObject *argument, Slice *bytes) {
    if (!PyBytes_Check(argument)) return PyErr_SetString(PyExc_TypeError, "expected bytes"), false;
    *bytes = slice_of(argument);
    return true;
}

static inline bool read_size(PyObject *argument, size_t *size) {
    Py_ssize_t number = PyLong_AsSsize_t(argument);
    if (number < 0 && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "expected no negative number");
    *size = number;
    return number >= 0;
}

static inline PyObject *numbers(int count, const size_t *values) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromSize_t(values[i]);
        if (number) PyTuple_SET_ITEM(tuple, i, number);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

/* Each fills its file's tables, and adds its functions and types to the module. */
bool add_escapes(PyObject *module);
bool add_lanes(PyObject *module);
bool add_message(PyObject *module);
bool add_radix(PyObject *module);
bool add_search(PyObject *module);
bool add_sieve(PyObject *module);
bool add_signs(PyObject *module);
bool add_windows(PyObject *module);
