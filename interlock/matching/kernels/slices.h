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
