/* The table of windows that the kernel scans for. windows.py says what each function does. */
#include "native.h"
#include "../../bpf/table.h"

enum { SHORT = 8, LONG = 16, PROSE = 32, MAX_DENSE_BYTES = 256, MAX_ENCODED_PROSE = 64 * 1024 };
enum { MIN_DISTINCT = 4, MIN_TELLING = 3 };
enum { AHEAD = 24 }; /* marks whose memory is being fetched */

typedef struct {
    u64 ending, digest;
} Mark;

typedef struct {
    const char *alphabet;
    int bits;
    size_t alignments, size, step;
} Form;

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
static const Form FORMS[] = {
    {"0123456789abcdef", 4, 1, LONG, 2},
    {"0123456789ABCDEF", 4, 1, LONG, 2},
    {LETTERS SMALL_LETTERS "0123456789+/", 6, 3, SHORT, 4},
    {LETTERS SMALL_LETTERS "0123456789-_", 6, 3, SHORT, 4},
    {LETTERS "234567", 5, 5, LONG, 8},
    {SMALL_LETTERS "234567", 5, 5, LONG, 8},
};

static bool has_enough_distinct(const u8 *window, size_t size) {
    u64 seen[4] = {0};
    int distinct = 0;
    for (size_t at = 0; at < size && distinct < MIN_DISTINCT; at++) {
        distinct += !(seen[window[at] / 64] >> window[at] % 64 & 1);
        seen[window[at] / 64] |= 1ULL << window[at] % 64;
    }
    return distinct == MIN_DISTINCT;
}

static void mark(List *marks, const u8 *window, size_t size) {
    if (!has_enough_distinct(window, size)) return;
    Mark made = {ending_of(load64(window + size - 8)), 0};
    for (; size; size -= 8) made.digest = digest_of(made.digest, load64(window + size - 8));
    append(marks, &made, sizeof made);
}

static void cut(List *marks, const u8 *text, size_t length, size_t size, size_t step) {
    if (length < size) return;
    size_t last = length - size, dense = Py_MIN(last, MAX_DENSE_BYTES);
    for (size_t start = 0; start < dense; start += step) mark(marks, text + start, size);
    for (size_t start = dense; start < last; start += Py_MAX(step, size / 2)) mark(marks, text + start, size);
    mark(marks, text + last, size);
}

static bool is_varied(const u8 *span, size_t length) {
    bool upper = false, lower = false;
    for (size_t at = 0; at < length; at++) {
        upper |= is_upper(span[at]);
        lower |= is_lower(span[at]);
    }
    return upper && lower && !memchr(span, ' ', length);
}

/* Only whole characters. Returns how many. */
static size_t encode(const Form *form, const u8 *span, size_t length, u8 *text) {
    size_t made = 0;
    u32 pending = 0;
    int bits = 0;
    for (size_t at = 0; at < length; at++)
        for (pending = pending << 8 | span[at], bits += 8; bits >= form->bits;) {
            bits -= form->bits;
            text[made++] = form->alphabet[pending >> bits & ((1u << form->bits) - 1)];
        }
    return made;
}

static void cut_forms(List *marks, const u8 *span, size_t length, bool is_prose) {
    u8 *text = malloc(2 * length + 1);
    marks->failed |= !text;
    for (const Form *form = FORMS; text && form < FORMS + Py_ARRAY_LENGTH(FORMS); form++)
        for (size_t skip = 0; skip < Py_MIN(form->alignments, length); skip++) {
            size_t made = encode(form, span + skip, length - skip, text);
            if (!is_prose) cut(marks, text, made, form->size, form->step);
            for (size_t start = 0; is_prose && start + PROSE <= made; start += PROSE) mark(marks, text + start, PROSE);
        }
    free(text);
}

static void cut_span(List *marks, const u8 *value, size_t start, size_t end, bool whole_text) {
    const u8 *span = value + start;
    size_t length = end - start;
    if (whole_text && length >= PROSE) {
        cut(marks, span, length, PROSE, SHORT);
        cut_forms(marks, span, Py_MIN(length, MAX_ENCODED_PROSE), true);
        return;
    }
    cut(marks, span, length, length < LONG || is_varied(span, length) ? SHORT : LONG, 1);
    size_t from = start + MIN_TELLING > LONG ? start + MIN_TELLING - LONG : 0;
    cut(marks, value + from, Py_MIN(end, start + LONG - 1) - from, LONG, 1);
    cut_forms(marks, span, length, false);
}

static PyObject *marks_of(PyObject *Py_UNUSED(module), PyObject *spans) {
    if (!PyList_Check(spans)) return PyErr_Format(PyExc_TypeError, "expected a list of spans");
    List marks = {0};
    marks.failed = !reserve(&marks, 1024 * sizeof(Mark));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(spans) && !PyErr_Occurred(); i++) {
        PyObject *value, *span = PyList_GET_ITEM(spans, i);
        Py_ssize_t start, end;
        int whole_text;
        if (!PyArg_Parse(span, "(Snnp)", &value, &start, &end, &whole_text)) break;
        if (start < 0 || start > end || end > PyBytes_GET_SIZE(value)) {
            PyErr_Format(PyExc_ValueError, "a span lies outside its value");
            break;
        }
        Py_INCREF(value);
        PyThreadState *state = release_gil_for(end - start);
        cut_span(&marks, (u8 *)PyBytes_AS_STRING(value), start, end, whole_text);
        retake_gil(state);
        Py_DECREF(value);
    }
    PyObject *made = PyErr_Occurred() ? NULL
                     : marks.failed   ? PyErr_NoMemory()
                                      : PyBytes_FromStringAndSize((char *)marks.bytes, marks.size);
    free(marks.bytes);
    return made;
}

/* BUCKET_SLOTS if there is none. */
static int slot_for(const u32 *bucket, u32 fingerprint, bool takes_free) {
    int slot = 0;
    while (slot < BUCKET_SLOTS && bucket[slot] != fingerprint && (bucket[slot] || !takes_free)) slot++;
    return slot;
}

static size_t put_all(const u8 *marks, size_t count, u64 *words, u32 *slots, const u32 *model) {
    size_t left_out = 0;
    for (size_t next = 0; next < count + AHEAD; next++) {
        Mark one;
        if (next < count) {
            memcpy(&one, marks + next * sizeof one, sizeof one);
            __builtin_prefetch(words + place_of(one.ending), 1);
            __builtin_prefetch(model + place_of(one.digest) * BUCKET_SLOTS, 1);
        }
        if (next < AHEAD) continue;
        memcpy(&one, marks + (next - AHEAD) * sizeof one, sizeof one);
        size_t first = place_of(one.digest) * BUCKET_SLOTS;
        int slot = slot_for(model + first, fingerprint_of(one.digest), model == slots);
        if (slot == BUCKET_SLOTS) {
            left_out++;
            continue;
        }
        slots[first + slot] = fingerprint_of(one.digest);
        words[place_of(one.ending)] |= 1ULL << bit_of(one.ending, 1) | 1ULL << bit_of(one.ending, 2);
    }
    return left_out;
}

static PyObject *put(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer marks, filter, buckets, model;
    if (!PyArg_ParseTuple(arguments, "y*w*w*y*", &marks, &filter, &buckets, &model)) return NULL;
    PyObject *left_out = NULL;
    if (filter.len != sizeof(struct filter) || buckets.len != sizeof(struct bucket) << TABLE_BITS || model.len != buckets.len) {
        PyErr_Format(PyExc_ValueError, "that is not the table");
    } else {
        PyThreadState *state = release_gil_for(marks.len);
        size_t count = put_all(marks.buf, marks.len / sizeof(Mark), filter.buf, buckets.buf, model.buf);
        retake_gil(state);
        left_out = PyLong_FromSize_t(count);
    }
    PyBuffer_Release(&marks);
    PyBuffer_Release(&filter);
    PyBuffer_Release(&buckets);
    PyBuffer_Release(&model);
    return left_out;
}

static PyMethodDef functions[] = {
    FUNCTION(marks_of, METH_O),
    FUNCTION(put, METH_VARARGS),
    {0},
};

bool add_windows(PyObject *module) {
    return !PyModule_AddFunctions(module, functions);
}
