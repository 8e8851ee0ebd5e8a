/* The twin of radix.py, which says what it does. */
#include "common.h"
#include "headless.h"
#include "signs.h"
#include "sift.h"
#include "groups.h"
#include "glance.h"
#include "glance85.h"
#include "randomness.h"
#include "regions.h"

typedef struct {
    PyObject_HEAD
    int count, glance_count;
    Alphabet alphabets[MAX_ALPHABETS];
    Glance glances[MAX_ALPHABETS];
    Glance85 glance85;
    Signs signs;
} Decoder;

static void decode_region(Work *work, const Alphabet *alphabet, int number, const u8 *region, size_t size) {
    const u8 *values = alphabet->values;
    for (size_t start = 0, shortest = alphabet->shortest; start + shortest <= size;) {
        /* Looking from the far end of the shortest run finds most breaks at once. */
        size_t end = start + shortest, count = 0;
        while (end > start && values[region[end - 1]] != BREAK) end--;
        if (end > start) {
            start = end;
            continue;
        }
        bool telling = false;
        for (u8 value; end < size && (value = values[region[end]]) != BREAK; end++)
            count += value != SKIP, telling |= (value >= TELLING) & (value != SKIP);
        for (int backwards = 0; backwards < 2 && telling && count >= shortest; backwards++) {
            work->reading = 2 * number + backwards;
            (alphabet->group ? decode_groups : decode_numbers)(work, alphabet, region + start, end - start, backwards);
        }
        start = end + 1;
    }
}

/* `tokens` has PAD zeros before it, and room after it for as much again and twice HISTORY_BITS. */
static void glance_family(const Decoder *self, Work *work, int family, u8 *tokens, size_t size) {
    if (size < SPAN85) return;
    memset(tokens + size, 0, HISTORY_BITS);
    if (family == BASE85) glance_over_base85(work, &self->glance85, self->alphabets, tokens, size);
    for (int i = 0; i < self->glance_count; i++) {
        const Alphabet *pair = self->alphabets + self->glances[i].number;
        if (pair->family == family) glance_over(work, self->glances + i, pair, tokens, size, tokens + size + PAD);
    }
}

static bool decode_all(const Decoder *self, const u8 *data, size_t size, Work *work) {
    size_t row = size / STEP + 3;
    u32 *memory = malloc(MARKS * row * sizeof *memory + 2 * (size + PAD + HISTORY_BITS));
    if (!memory) return false;
    u8 *tokens = (u8 *)(memory + MARKS * row) + PAD;
    Marked text = {data, size, {0}};
    List spans = {0};
    memset(memory, 0, MARKS * row * sizeof *memory + PAD);
    for (int mark = 0; mark < MARKS; mark++) text.rows[mark] = memory + mark * row;
    mark_regions(&text);
    for (int family = 0; family < FAMILIES; family++) {
        spans.size = 0;
        find_regions(&text, family, &spans);
        for (size_t i = 0; i < COUNT(spans, Span); i++)
            for (int number = 0; number < self->count; number++) {
                Span region = ((Span *)spans.bytes)[i];
                if (self->alphabets[number].family == family)
                    decode_region(work, self->alphabets + number, number, data + region.start, region.end - region.start);
            }
        if (family < GLANCED) glance_family(self, work, family, tokens, gather_tokens(&text, family, &spans, tokens));
    }
    free(memory), free(spans.bytes);
    bool failed = spans.failed | work->packed.failed | work->kept.failed | work->symbols.failed | work->starts.failed | work->bytes.failed;
    for (int reading = 0; reading < 4 * self->count; reading++) failed |= work->texts[reading].failed;
    return !failed;
}

static PyObject *results(const Work *work) {
    PyObject *texts[2] = {PyList_New(0), PyList_New(0)}, *packed = PyList_New(0), *bytes = NULL;
    for (int i = 0; texts[0] && texts[1] && i < 4 * MAX_ALPHABETS; i++)
        if (work->texts[i].size)
            give(texts + i % 2, Py_BuildValue("iy#", i / 2, work->texts[i].bytes, (Py_ssize_t)work->texts[i].size));
    const Packed *items = (Packed *)work->packed.bytes;
    for (size_t i = 0; texts[0] && texts[1] && packed && i < COUNT(work->packed, Packed); i++) {
        if (!i || items[i].from != items[i - 1].from)
            Py_XSETREF(bytes, PyBytes_FromStringAndSize((char *)work->kept.bytes + items[i].from, items[i].size));
        give(&packed, Py_BuildValue("nOnn", items[i].reading, bytes, items[i].offset, items[i].kind));
    }
    Py_XDECREF(bytes);
    return Py_BuildValue("NNN", texts[0], texts[1], packed);
}

static PyObject *decoder_decode(Decoder *self, PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    Work work = {.signs = &self->signs};
    PyThreadState *state = release_gil_for(size);
    bool decoded = decode_all(self, (u8 *)data, size, &work);
    retake_gil(state);
    PyObject *result = decoded ? results(&work) : PyErr_NoMemory();
    for (int reading = 0; reading < 4 * self->count; reading++)
        if (work.texts[reading].bytes) free(work.texts[reading].bytes);
    free(work.packed.bytes), free(work.kept.bytes), free(work.symbols.bytes), free(work.starts.bytes), free(work.bytes.bytes);
    return result;
}

static bool read_alphabet(Decoder *self, PyObject *tuple) {
    Alphabet *alphabet = self->alphabets + self->count;
    const u8 *values;
    Py_ssize_t size;
    if (self->count == MAX_ALPHABETS) return PyErr_Format(PyExc_ValueError, "too many alphabets"), false;
    if (!PyArg_ParseTuple(tuple, "iiiiiy#p", &alphabet->family, &alphabet->base, &alphabet->group, &alphabet->width,
                          &alphabet->shortest, &values, &size, &alphabet->glanced))
        return false;
    if (size != 256) return PyErr_Format(PyExc_ValueError, "an alphabet has 256 values"), false;
    memcpy(alphabet->values, values, 256);
    self->count++;
    return true;
}

static PyObject *decoder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *alphabets, *signs;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &alphabets, &PyTuple_Type, &signs)) return NULL;
    Decoder *self = (Decoder *)type->tp_alloc(type, 0);
    if (self && !read_signs(&self->signs, signs)) Py_CLEAR(self);
    for (Py_ssize_t i = 0; self && i < PyTuple_GET_SIZE(alphabets); i++)
        if (!read_alphabet(self, PyTuple_GET_ITEM(alphabets, i))) Py_CLEAR(self);
    for (int number = 0; self && number + 1 < self->count; number++) {
        if (!self->alphabets[number].glanced) continue;
        if (self->alphabets[number].base != 85) prepare_glance(self->glances + self->glance_count++, self->alphabets, number);
        else add_lane(&self->glance85, self->alphabets, number), add_lane(&self->glance85, self->alphabets, number + 1);
    }
    return (PyObject *)self;
}

static PyObject *formats_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const u8 *data;
    Py_ssize_t size, offset, unbroken;
    if (!PyArg_ParseTuple(arguments, "y#nn", &data, &size, &offset, &unbroken)) return NULL;
    return PyLong_FromLong(offset >= 0 && offset < size ? headless_formats(data + offset, size - offset, unbroken) : 0);
}

static PyMethodDef methods[] = {{"decode", (PyCFunction)decoder_decode, METH_O, NULL}, {0}};
static PyMethodDef functions[] = {{"headless_formats", formats_of, METH_VARARGS, NULL}, {0}};

static PyTypeObject DecoderType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.matching.kernels._radix.RadixDecoder",
    .tp_basicsize = sizeof(Decoder), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = decoder_new, .tp_methods = methods,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_radix", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__radix(void) {
    if (!load_gains()) return NULL;
    fill_class_tables();
    for (int c = 0; c < 256; c++) IS_TEXT[c] = is_ascii_text(c);
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &DecoderType) < 0) Py_CLEAR(module);
    return module;
}
