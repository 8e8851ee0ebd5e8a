/* Up to 64 short patterns of byte classes, all tried at once: bit p of masks[k][c] is set if pattern p takes c at k. */
enum { SIGN_LENGTH = 8, MAX_SIGNS = 64, FIRST_MAGIC = 64 };

typedef struct {
    u64 masks[SIGN_LENGTH][256];
    u64 fitting[SIGN_LENGTH + 1]; /* the patterns no longer than this */
    u64 magic;                    /* the patterns whose kind is FIRST_MAGIC or more */
    int kinds[MAX_SIGNS];
} Signs;

static bool read_sign(Signs *signs, int number, PyObject *sign) {
    PyObject *classes;
    if (!PyArg_ParseTuple(sign, "iO!", signs->kinds + number, &PyTuple_Type, &classes)) return false;
    Py_ssize_t length = PyTuple_GET_SIZE(classes), size;
    if (number == MAX_SIGNS - 1 || signs->kinds[number] < 0 || length < 1 || length > SIGN_LENGTH)
        return PyErr_Format(PyExc_ValueError, "sign %d is out of range", number), false;
    u64 bit = 1ull << number;
    if (signs->kinds[number] >= FIRST_MAGIC) signs->magic |= bit;
    for (int k = 0; k < length; k++) {
        char *members;
        if (PyBytes_AsStringAndSize(PyTuple_GET_ITEM(classes, k), &members, &size) < 0) return false;
        while (size--) signs->masks[k][(u8)members[size]] |= bit;
    }
    for (int k = length; k < SIGN_LENGTH; k++)
        for (int c = 0; c < 256; c++) signs->masks[k][c] |= bit;
    for (int k = length; k <= SIGN_LENGTH; k++) signs->fitting[k] |= bit;
    return true;
}

static bool read_signs(Signs *signs, PyObject *tuple) {
    for (int number = 0; number < PyTuple_GET_SIZE(tuple); number++)
        if (!read_sign(signs, number, PyTuple_GET_ITEM(tuple, number))) return false;
    return true;
}

/* The first position from `at` to `stop` where one of the `wanted` patterns starts, or `stop`. */
static inline size_t next_sign(const Signs *signs, const u8 *data, size_t size, size_t at, size_t stop, u64 wanted, u64 *found) {
    const u64(*masks)[256] = signs->masks;
    for (size_t safe = size < SIGN_LENGTH ? 0 : Py_MIN(stop, size - SIGN_LENGTH + 1); at < safe; at++) {
        const u8 *p = data + at;
        u64 live = wanted & masks[0][p[0]] & masks[1][p[1]] & masks[2][p[2]] & masks[3][p[3]] & masks[4][p[4]];
        if (RARELY(live) && (*found = live & masks[5][p[5]] & masks[6][p[6]] & masks[7][p[7]])) return at;
    }
    for (; at < stop; at++) {
        u64 live = wanted & signs->fitting[size - at];
        for (size_t k = 0; live && k < size - at; k++) live &= masks[k][data[at + k]];
        if ((*found = live)) return at;
    }
    return stop;
}
