/* Where a secret may be, and how random it is. sieve.py says what each function does. */
#include "native.h"

/* ---- The sieve ---- */

enum { MAX_NAME = 96, GROUPS = 64, WINDOW = 8, BLOCK = 1024 };

typedef struct { Slice keyword, alphabet; size_t least; int in_name; } Cue;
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
        if (data[i] != cue->keyword.bytes[i]) return false;
    for (size_t i = length; i < length + cue->least; i++)
        if (!memchr(cue->alphabet.bytes, data[i], cue->alphabet.size)) return false;
    return true;
}

static void try_groups(const Sieve *self, u64 groups, Slice text, size_t at, size_t *named_to, List *hits) {
    for (; groups; groups &= groups - 1) {
        size_t first = __builtin_ctzll(groups) * self->group_size;
        for (size_t index = first; index < Py_MIN(first + self->group_size, self->count); index++) {
            const Cue *cue = self->cues + index;
            if ((cue->in_name && at < *named_to) || !cue_fits(cue, text.bytes + at, text.size - at)) continue;
            Hit hit = {index, at, at + cue->keyword.size};
            if (cue->in_name) {
                for (hit.end = at; hit.end < (size_t)text.size && in_name(text.bytes[hit.end]);) hit.end++;
                for (hit.start = hit.end; hit.start && hit.end - hit.start < MAX_NAME && in_name(text.bytes[hit.start - 1]);) hit.start--;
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

static void find_hits(const Sieve *self, Slice text, size_t at, size_t limit, List *hits) {
    size_t named_to = 0, windowed = text.size < WINDOW ? 0 : Py_MIN(limit, (size_t)text.size - WINDOW + 1);
    while (at < windowed) {
        size_t likely[BLOCK], end = Py_MIN(windowed, at + BLOCK), count = note_likely(self, text.bytes, at, end, likely);
        at = end;
        for (size_t i = 0; i < count; i++) {
            u64 groups = ~0ull;
            for (int offset = 0; offset < WINDOW; offset++) groups &= self->fits[offset][text.bytes[likely[i] + offset]];
            if (groups) try_groups(self, groups, text, likely[i], &named_to, hits);
        }
    }
    for (; at < Py_MIN(limit, (size_t)text.size); at++) try_groups(self, self->fits[0][text.bytes[at]], text, at, &named_to, hits);
}

static PyObject *sieve_hits(Sieve *self, PyObject *const *arguments, Py_ssize_t count) {
    Slice text;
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
    size_t length = cue->keyword.size;
    for (size_t i = 0; i < WINDOW; i++)
        for (int c = 0; c < 256; c++) {
            bool fits = i < length ? c == cue->keyword.bytes[i]
                : i >= length + cue->least || memchr(cue->alphabet.bytes, c, cue->alphabet.size);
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
    .tp_name = "interlock.native.Sieve",
    .tp_basicsize = sizeof(Sieve),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = sieve_new,
    .tp_dealloc = (destructor)sieve_free,
    .tp_methods = sieve_methods,
};

/* ---- Random letters ---- */

static const char *const FOLLOWERS[26] = {
    "bcdfgiklmnprstuvwxy", "aceijlorsuy", "acehiklmorstu", "adeilorstu", "abcdefgiklmnopqrstvwxy", "aefilorstu",
    "aehilnorsu", "aeiortu", "abcdefglmnoprstvxz", "aeosu", "aeilsw", "acdefilnopstuy", "abdeimlopstuy",
    "acdefgiklnopstuvy", "abcdfgiklmnoprstuvw", "adehiloprstuy", "u", "acdefgiklmnoprstuvy", "acefghiklmnoprstuy",
    "acdefhilmnoprstuwy", "abcdefgilmnoprst", "aeio", "aehinors", "aceipt", "einopst", "aei",
};
static u32 FOLLOWER_BITS[26], VOWEL_BITS;

static inline bool is_separator(u8 c) { return c == '-' || c == '_' || c == ' ' || c == '.' || c == '/'; }
static inline int letter_number(u8 c) { return (c | 32) - 'a'; }

static u32 letter_bits(const char *letters) { return *letters ? 1u << letter_number(*letters) | letter_bits(letters + 1) : 0; }

static void prepare_letters(void) {
    for (int i = 0; i < 26; i++) FOLLOWER_BITS[i] = letter_bits(FOLLOWERS[i]);
    VOWEL_BITS = letter_bits("aeiouy");
}

static bool is_word(const u8 *letters, size_t size) {
    size_t rare = 0;
    u32 seen = 1u << letter_number(letters[0]);
    for (size_t i = 1; i < size; i++) {
        u32 bit = 1u << letter_number(letters[i]);
        rare += !(FOLLOWER_BITS[letter_number(letters[i - 1])] & bit);
        seen |= bit;
    }
    return size < 3 || (rare <= size / 6 && seen & VOWEL_BITS);
}

/* The length of the group of letters that starts at `at`, or 0. */
static size_t group_length(const u8 *data, size_t size, size_t at) {
    size_t end = at + is_upper(data[at]);
    while (end < size && is_lower(data[end])) end++;
    if (end - at >= 3) return end - at;
    if (!is_upper(data[at])) return at && is_separator(data[at - 1]) && (end == size || is_separator(data[end])) ? end - at : 0;
    for (end = at; end < size && is_upper(data[end]);) end++;
    end -= end < size && is_lower(data[end]);
    return end - at >= 3 ? end - at : 0;
}

/* Moves `word` on to the next word. */
static bool next_word(const u8 *data, size_t size, Span *word) {
    for (size_t at = word->end, length; at < size; at += length ? length : 1)
        if ((length = group_length(data, size, at)) && is_word(data + at, length)) return *word = (Span){at, at + length}, true;
    return false;
}

static inline int step_at(const u8 *data, size_t at) { return (data[at + 1] & 127) - (data[at] & 127); }

/* Moves `run` on to the next stretch with so many steps that repeat a byte, or that count up or down. */
static bool next_count(const u8 *data, size_t size, size_t repeats, size_t counts, Span *run) {
    for (size_t at = run->end - (run->end > 0), end; at + 1 < size; at = end) {
        int step = step_at(data, at);
        end = at + 1;
        if (!RARELY(abs(step) <= 1)) continue;
        while (end + 1 < size && step_at(data, end) == step) end++;
        if (end - at >= (step ? counts : repeats)) return *run = (Span){at, end + 1}, true;
    }
    return false;
}

static PyObject *noise(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice value;
    if (!read_bytes(argument, &value)) return NULL;
    u8 *rest = PyMem_Malloc(value.size + 1);
    if (!rest) return PyErr_NoMemory();
    memcpy(rest, value.bytes, value.size);
    for (Span run = {0}; next_count(value.bytes, value.size, 3, 4, &run);) memset(rest + run.start, ' ', run.end - run.start);
    size_t own = count_alnum((Slice){rest, value.size});
    for (Span word = {0}; next_word(rest, value.size, &word);) own -= word.end - word.start;
    PyMem_Free(rest);
    return numbers(2, (size_t[]){own, count_alnum(value)});
}

static PyObject *filler(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice value;
    PyObject *found = read_bytes(argument, &value) ? PyList_New(0) : NULL;
    for (Span run = {0}; found && next_count(value.bytes, value.size, 7, 11, &run);) give(&found, numbers(2, (size_t[]){run.start, run.end}));
    return found;
}

static PyObject *words(PyObject *Py_UNUSED(module), PyObject *argument) {
    Slice value;
    PyObject *found = read_bytes(argument, &value) ? PyList_New(0) : NULL;
    for (Span word = {0}; found && next_word(value.bytes, value.size, &word);) give(&found, numbers(2, (size_t[]){word.start, word.end}));
    return found;
}

static PyMethodDef functions[] = {
    FUNCTION(noise, METH_O),
    FUNCTION(filler, METH_O),
    FUNCTION(words, METH_O),
    {0},
};

bool add_sieve(PyObject *module) {
    prepare_letters();
    return !PyModule_AddFunctions(module, functions) && !PyModule_AddType(module, &SieveType);
}
