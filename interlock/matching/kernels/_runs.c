/* The twin of runs.py, which says what it does. */
#include "common.h"
#include "slices.h"

enum { MAX_GRAM = 12, BYTES_PER_STEP = 256, RULED_LINE = 4, FILTER_BITS = 6, WANTED_BITS = 15 };

static bool IS_BLANK[256], IS_RULE[256];

static PyObject *squeeze(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size, kept = 0, ruled = 0;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    u8 *out = malloc(size + 1);
    if (!out) return PyErr_NoMemory();
    bool after_blank = true;
    for (Py_ssize_t at = 0; at < size; at++) {
        u8 c = data[at];
        if (RARELY(ruled >= RULED_LINE) && !IS_RULE[c]) kept -= ruled, out[kept++] = '-';
        ruled = (ruled + 1) & -(Py_ssize_t)IS_RULE[c];
        out[kept] = IS_BLANK[c] ? ' ' : c;
        kept += !(IS_BLANK[c] & after_blank), after_blank = IS_BLANK[c];
    }
    if (ruled >= RULED_LINE) kept -= ruled, out[kept++] = '-';
    PyObject *squeezed = bytes_of((Slice){out, kept - (kept && after_blank)});
    free(out);
    return squeezed;
}

typedef struct { Py_ssize_t start, end, at; } Run;

typedef struct {
    Slice text, earlier;
    Py_ssize_t shortest, gram, stride, work_left;
    int bits;
    u32 *buckets, *next; /* starts in the text, counted from 1; 0 ends a chain */
    u32 *last_end;       /* by start: most repeats of a run are dropped here, without the GIL */
    u64 *filter;
    List runs;
} Search;

static INLINE u64 hash_of(const u8 *at, int gram) {
    u64 word = 0;
    if (gram >= 8) word = load64(at) ^ load64(at + gram - 8) * 31;
    else for (int i = 0; i < gram; i++) word = word << 8 | at[i];
    return word * 0x9E3779B97F4A7C15ull;
}

static __attribute__((noinline)) void follow(Search *search, Py_ssize_t at, u32 link) {
    Slice text = search->text, earlier = search->earlier;
    for (; link; link = search->next[link - 1]) {
        Py_ssize_t start = link - 1, before = 0, room = Py_MIN(search->stride, Py_MIN(start, at));
        if (shared_head((Slice){text.bytes + start, search->gram}, inner(earlier, at, 0)) < search->gram) continue;
        while (before < room && text.bytes[start - before - 1] == earlier.bytes[at - before - 1]) before++;
        Py_ssize_t after = before == search->stride ? 0 : shared_head(inner(text, start, 0), inner(earlier, at, 0));
        if ((search->work_left -= 1 + (before + after) / BYTES_PER_STEP) < 0) return;
        if (before + after < search->shortest || search->last_end[start - before] == start + after) continue;
        search->last_end[start - before] = start + after;
        append(&search->runs, &(Run){start - before, start + after, at - before}, sizeof(Run));
    }
}

static INLINE void find_runs(Search *search, int gram) {
    int shift = 64 - search->bits - FILTER_BITS;
    u64 *filter = search->filter;
    const u8 *earlier = search->earlier.bytes;
    Py_ssize_t last = search->earlier.size - gram, stride = search->stride;
    /* Indexing costs most. Against little earlier text, a gram that is sure not to be in it is left out. */
    u8 wanted[1 << WANTED_BITS];
    bool choosy = last < search->text.size && search->text.size > (Py_ssize_t)sizeof wanted / 4;
    if (choosy) memset(wanted, 0, sizeof wanted);
    for (Py_ssize_t at = 0; choosy && at <= last; at += stride) wanted[hash_of(earlier + at, gram) >> (64 - WANTED_BITS)] = 1;
    for (Py_ssize_t start = search->text.size - gram; start >= 0; start--) {
        u64 hash = hash_of(search->text.bytes + start, gram), bit = hash >> shift;
        if (choosy && !wanted[hash >> (64 - WANTED_BITS)]) continue;
        filter[bit / 64] |= 1ull << bit % 64;
        search->next[start] = search->buckets[bit / 64], search->buckets[bit / 64] = start + 1;
    }
    for (Py_ssize_t at = 0; at <= last; at += stride) {
        u64 bit = hash_of(earlier + at, gram) >> shift;
        if (!RARELY(filter[bit / 64] >> bit % 64 & 1)) continue;
        follow(search, at, search->buckets[bit / 64]);
        if (search->work_left < 0) return;
    }
}

static WIDE bool run_search(Search *search) {
    size_t size = search->text.size;
    for (search->bits = 8; (size_t)1 << search->bits < 2 * Py_MIN(size, (size_t)search->earlier.size);) search->bits++;
    size_t count = (size_t)1 << search->bits;
    if (!(search->filter = calloc(count * (sizeof(u64) + sizeof(u32)) + 2 * size * sizeof(u32), 1))) return false;
    search->buckets = (u32 *)(search->filter + count), search->next = search->buckets + count, search->last_end = search->next + size;
    if (search->gram == MAX_GRAM) find_runs(search, MAX_GRAM);
    else find_runs(search, search->gram);
    free(search->filter);
    return !search->runs.failed;
}

static PyObject *as_dict(const List *list) {
    PyObject *runs = PyDict_New();
    for (size_t i = 0; runs && i < COUNT(*list, Run); i++) {
        Run run = ((Run *)list->bytes)[i];
        PyObject *span = Py_BuildValue("nn", run.start, run.end), *at = PyLong_FromSsize_t(run.at);
        if (!span || !at || !PyDict_SetDefault(runs, span, at)) Py_CLEAR(runs);
        Py_XDECREF(span);
        Py_XDECREF(at);
    }
    return runs;
}

static PyObject *shared_runs(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Search search = {0};
    Py_buffer earlier;
    if (!PyArg_ParseTuple(arguments, "y#y*nn", &search.text.bytes, &search.text.size, &earlier, &search.shortest, &search.work_left))
        return NULL;
    search.earlier = (Slice){earlier.buf, earlier.len};
    bool sound = search.shortest > 0 && search.text.size < INT32_MAX && search.work_left >= 0;
    if (!sound) PyErr_SetString(PyExc_ValueError, "a length or the cap is out of range");
    if (sound && earlier.len >= search.shortest) {
        search.gram = Py_MIN(Py_MIN(search.shortest, MAX_GRAM), Py_MAX(7, search.shortest * 3 / 4));
        search.stride = search.shortest - search.gram + 1;
        PyThreadState *state = release_gil_for(search.text.size + earlier.len);
        sound = run_search(&search);
        retake_gil(state);
        if (!sound) PyErr_NoMemory();
    }
    PyObject *result = sound ? Py_BuildValue("NO", as_dict(&search.runs), search.work_left < 0 ? Py_True : Py_False) : NULL;
    free(search.runs.bytes);
    PyBuffer_Release(&earlier);
    return result;
}

static PyMethodDef methods[] = {{"squeeze", squeeze, METH_O, NULL}, {"shared_runs", shared_runs, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_runs", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__runs(void) {
    for (int c = 1; c < 256; c++) IS_BLANK[c] = strchr(" \t\n\v\f\r", c), IS_RULE[c] = strchr("-=_*#~.+", c);
    return PyModule_Create(&definition);
}
