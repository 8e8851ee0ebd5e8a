/* The twin of sieve.py, which says what it does. */

enum { MAX_NAME = 96, GROUPS = 64, WINDOW = 8, BLOCK = 1024 };

typedef struct { Bytes keyword, alphabet; size_t least; int in_name; } Cue;
typedef struct { size_t index, start, end; } Hit;

/* Neighbouring cues form a group. Bit g of fits[i][c] is set if a cue of group g allows byte c at offset i. */
typedef struct {
    PyObject_HEAD
    PyObject *owner; /* keeps the cues' bytes alive */
    Cue *cues;
    size_t count, group_size;
    u64 fits[WINDOW][256];
} Sieve;

static inline bool in_name(u8 c) { return is_alnum(c) | (c == '_') | (c == '.') | (c == '-'); }

static bool cue_fits(const Cue *cue, const u8 *data, size_t size) {
    size_t length = cue->keyword.size;
    if (length + cue->least > size) return false;
    for (size_t i = 0; i < length; i++)
        if (data[i] != cue->keyword.data[i]) return false;
    for (size_t i = length; i < length + cue->least; i++)
        if (!memchr(cue->alphabet.data, data[i], cue->alphabet.size)) return false;
    return true;
}

static void try_groups(const Sieve *self, u64 groups, Bytes text, size_t at, size_t *named_to, List *hits) {
    for (; groups; groups &= groups - 1) {
        size_t first = __builtin_ctzll(groups) * self->group_size;
        for (size_t index = first; index < Py_MIN(first + self->group_size, self->count); index++) {
            const Cue *cue = self->cues + index;
            if ((cue->in_name && at < *named_to) || !cue_fits(cue, text.data + at, text.size - at)) continue;
            Hit hit = {index, at, at + cue->keyword.size};
            if (cue->in_name) {
                for (hit.end = at; hit.end < text.size && in_name(text.data[hit.end]);) hit.end++;
                for (hit.start = hit.end; hit.start && hit.end - hit.start < MAX_NAME && in_name(text.data[hit.start - 1]);) hit.start--;
                *named_to = hit.end;
            }
            append(hits, &hit, sizeof hit);
        }
    }
}

/* Notes the places from `at` to before `end` that pass the first half of the window. It has no branch to guess wrong. */
static size_t note_likely(const Sieve *self, const u8 *data, size_t at, size_t end, size_t *likely) {
    const u64 (*fits)[256] = self->fits;
    u64 one = fits[0][data[at + 2]], two = fits[0][data[at + 1]] & fits[1][data[at + 2]];
    u64 three = fits[0][data[at]] & fits[1][data[at + 1]] & fits[2][data[at + 2]];
    size_t count = 0;
#pragma GCC unroll 4
    for (; at < end; at++) {
        u8 c = data[at + 3];
        likely[count] = at;
        count += (three & fits[3][c]) != 0;
        three = two & fits[2][c], two = one & fits[1][c], one = fits[0][c];
    }
    return count;
}

static void find_hits(const Sieve *self, Bytes text, size_t at, size_t limit, List *hits) {
    size_t named_to = 0, windowed = text.size < WINDOW ? 0 : Py_MIN(limit, text.size - WINDOW + 1);
    while (at < windowed) {
        size_t likely[BLOCK], end = Py_MIN(windowed, at + BLOCK), count = note_likely(self, text.data, at, end, likely);
        at = end;
        for (size_t i = 0; i < count; i++) {
            u64 groups = ~0ull;
            for (int offset = 0; offset < WINDOW; offset++) groups &= self->fits[offset][text.data[likely[i] + offset]];
            if (groups) try_groups(self, groups, text, likely[i], &named_to, hits);
        }
    }
    for (; at < Py_MIN(limit, text.size); at++) try_groups(self, self->fits[0][text.data[at]], text, at, &named_to, hits);
}

static PyObject *sieve_hits(Sieve *self, PyObject *const *arguments, Py_ssize_t count) {
    Bytes text;
    size_t first, limit;
    if (!expect(count, 3) || !read_bytes(arguments[0], &text) || !read_size(arguments[1], &first) || !read_size(arguments[2], &limit)) return NULL;
    List hits = {0};
    PyThreadState *state = release_gil_for(text.size);
    find_hits(self, text, first, limit, &hits);
    retake_gil(state);
    PyObject *found = hits.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(hits, Hit); i++) {
        Hit hit = ((Hit *)hits.bytes)[i];
        give(&found, numbers(3, (size_t[]){hit.index, hit.start, hit.end}));
    }
    free(hits.bytes);
    return found;
}

static bool add_cue(Sieve *self, size_t index) {
    Cue *cue = self->cues + index;
    PyObject *keyword, *alphabet, *least, *fields = PyTuple_GET_ITEM(self->owner, index);
    if (!PyArg_ParseTuple(fields, "SSOp", &keyword, &alphabet, &least, &cue->in_name)) return false;
    if (!read_bytes(keyword, &cue->keyword) || !read_bytes(alphabet, &cue->alphabet) || !read_size(least, &cue->least)) return false;
    for (size_t i = 0; i < WINDOW; i++)
        for (int c = 0; c < 256; c++) {
            bool fits = i < cue->keyword.size ? c == cue->keyword.data[i]
                : i >= cue->keyword.size + cue->least || memchr(cue->alphabet.data, c, cue->alphabet.size);
            self->fits[i][c] |= (u64)fits << index / self->group_size;
        }
    return true;
}

static PyObject *sieve_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *cues;
    Sieve *self = PyArg_ParseTuple(arguments, "O", &cues) ? (Sieve *)type->tp_alloc(type, 0) : NULL;
    if (!self) return NULL;
    bool made = (self->owner = PySequence_Tuple(cues));
    if (made) {
        self->count = PyTuple_GET_SIZE(self->owner);
        self->group_size = self->count / GROUPS + 1;
        made = (self->cues = calloc(self->count + 1, sizeof(Cue))) || PyErr_NoMemory();
    }
    for (size_t index = 0; made && index < self->count; index++) made = add_cue(self, index);
    if (!made) Py_CLEAR(self);
    return (PyObject *)self;
}

static void sieve_free(Sieve *self) {
    free(self->cues);
    Py_XDECREF(self->owner);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef sieve_methods[] = {{"hits", (PyCFunction)(void (*)(void))sieve_hits, METH_FASTCALL, NULL}, {0}};

static PyTypeObject SieveType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "interlock.taint.kernels._twins.Sieve",
    .tp_basicsize = sizeof(Sieve),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = sieve_new,
    .tp_dealloc = (destructor)sieve_free,
    .tp_methods = sieve_methods,
};
