/* The twin of radix.py, which says what it does. */
#include "common.h"
#include "headless.h"
#include "regions.h"
#include "signs.h"

enum { TELLING = 128, ZERO_GROUP = 253, SKIP = 254, BREAK = 255, MAX_ALPHABETS = 32, PAD = 8 };
enum { MIN_TEXT = 8, MIN_LAYER = 12, MAX_LOPSIDED = 256, MIN_TOKEN = 14, MAX_LEAD = 48, PERIOD = 60, ZLIB_MAGIC = FIRST_MAGIC };

typedef struct { int family, base, group, width, shortest; u8 values[256]; } Alphabet;
typedef struct { PyObject_HEAD Signs signs; Alphabet alphabets[MAX_ALPHABETS]; int count; } Decoder;
typedef struct { size_t symbol, unbroken; } Start;
typedef struct { Py_ssize_t reading, from, size, offset, kind; } Packed;

/* One call's results and scratch space. A reading is an alphabet's number times two, plus one if read backwards. */
typedef struct {
    const Signs *signs;
    List texts[4 * MAX_ALPHABETS], packed, kept, symbols, starts, bytes;
    int reading;
    Py_ssize_t kept_at; /* where the bytes now being sifted are in `kept`, or -1 */
} Work;

static void keep_packed(Work *work, const u8 *bytes, size_t size, size_t offset, int kind) {
    if (work->kept_at < 0) {
        work->kept_at = work->kept.size;
        append(&work->kept, bytes, size);
    }
    append(&work->packed, &(Packed){work->reading, work->kept_at, size, offset, kind}, sizeof(Packed));
}

static inline bool is_ascii_text(u8 c) { return ((u8)(c - 32) < 95) | ((u8)(c - 9) < 5) | !c; }

/* The length of the text character at `at`, or 0. */
static inline size_t character_length(const u8 *bytes, size_t at, size_t size) {
    u8 c = bytes[at];
    if (c < 0xC2 || c > 0xF4) return is_ascii_text(c);
    size_t length = 2 + (c >= 0xE0) + (c >= 0xF0);
    for (size_t k = 1; k < length; k++)
        if (at + k >= size || (bytes[at + k] & 0xC0) != 0x80) return 0;
    return length;
}

static size_t keep_text(Work *work, const u8 *bytes, size_t size, size_t floor, size_t start) {
    size_t end = start, length;
    while (end < size && (length = character_length(bytes, end, size))) end += length;
    for (length = 1; length <= 4 && start >= floor + length; length++)
        if (character_length(bytes, start - length, start) == length) start -= length, length = 0;
    length = end - start;
    if (length < MIN_TEXT) return end;
    List *text = work->texts + 2 * work->reading + (length < MIN_LAYER);
    if (length > 4 * PERIOD && !memcmp(bytes + start + PERIOD, bytes + start + 2 * PERIOD, length - 3 * PERIOD)) {
        append(text, bytes + start, 2 * PERIOD);
        start = end - 2 * PERIOD;
    }
    append(text, bytes + start, end - start);
    append(text, "\n", 1);
    return end;
}

static void sift(Work *work, const u8 *bytes, size_t size) {
    const Signs *signs = work->signs;
    size_t text_end = 0;
    u64 found = 0;
    work->kept_at = -1;
    for (size_t at = 0; at < size;) {
        size_t stop = at < text_end ? text_end : size;
        at = next_sign(signs, bytes, size, at, stop, at < text_end ? signs->magic : ~0ull, &found);
        if (at == stop) continue;
        if (found & ~signs->magic) text_end = keep_text(work, bytes, size, text_end, at);
        for (found &= signs->magic; found; found &= found - 1) {
            int kind = signs->kinds[__builtin_ctzll(found)];
            if (kind != ZLIB_MAGIC || (at + 2 < size && may_be_deflate(bytes + at + 2, size - at - 2)))
                keep_packed(work, bytes, size, at, kind);
        }
        at++;
    }
}

static void try_headless(Work *work, const u8 *bytes, size_t size, size_t offset, size_t unbroken) {
    int formats = offset < size ? headless_formats(bytes + offset, size - offset, unbroken) : 0;
    if (formats) keep_packed(work, bytes, size, offset, formats);
}

/* Writes whole groups, and up to eight bytes of slack after them. */
static inline __attribute__((always_inline)) void convert(const u8 *restrict symbols, size_t count, u8 *restrict out, int base, int group, int width) {
    for (size_t at = 0; at < count; at += group, out += width) {
        u64 value = 0;
        _Pragma("GCC unroll 8")
        for (int k = 0; k < group; k++) value = value * base + symbols[at + k];
        value = __builtin_bswap64(value << (64 - 8 * width));
        memcpy(out, &value, sizeof value);
    }
}

/* Fills work->symbols from PAD on, and work->starts with the places where a compressed stream could begin. */
static size_t read_symbols(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    u8 *symbols = work->symbols.bytes + PAD;
    size_t count = 0, token = 0, settled = 0;
    bool after_mark = true;
    work->starts.size = 0;
    for (size_t i = 0; i <= size; i++) {
        u8 c = i == size ? 0 : run[backwards ? size - 1 - i : i], value = i == size ? SKIP : alphabet->values[c];
        if (RARELY(value == SKIP)) {
            Start *starts = (Start *)work->starts.bytes;
            size_t total = COUNT(work->starts, Start);
            for (; settled < total && (!settled || count - starts[settled].symbol >= MIN_TOKEN); settled++)
                starts[settled].unbroken = count - starts[settled].symbol;
            work->starts.size = settled * sizeof(Start);
            token = count, after_mark = true;
            continue;
        }
        if (count - token <= MAX_LEAD) {
            if (after_mark) append(&work->starts, &(Start){count, 0}, sizeof(Start));
            after_mark = !is_alnum(c);
        }
        if (RARELY(value == ZERO_GROUP)) memset(symbols + count, 0, 5), count += 5;
        else symbols[count++] = value & ~TELLING;
    }
    memset(symbols - PAD, 0, PAD);
    memset(symbols + count, alphabet->base == 85 ? 84 : 0, PAD);
    return count;
}

static void decode_groups(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    size_t most = alphabet->base == 85 ? 5 * size : size, group = alphabet->group, width = alphabet->width;
    if (!reserve(&work->symbols, most + 2 * PAD) || !reserve(&work->bytes, most + 4 * PAD)) return;
    size_t count = read_symbols(work, alphabet, run, size, backwards);
    for (size_t shift = 0; shift < group; shift++) {
        const u8 *symbols = work->symbols.bytes + PAD - shift;
        u8 *bytes = work->bytes.bytes;
        size_t cut, length;
#define CONVERT(base, group, width) \
    case base: \
        convert(symbols, count + shift, bytes, base, group, width); \
        cut = (shift * width + group - 1) / group, length = (count + shift) * width / group; \
        break;
        switch (alphabet->base) {
            CONVERT(2, 8, 1) CONVERT(16, 2, 1) CONVERT(32, 8, 5) CONVERT(64, 4, 3) CONVERT(85, 5, 4)
            default: return;
        }
        if (length < cut + MIN_TEXT) continue;
        sift(work, bytes + cut, length - cut);
        for (size_t i = 0; i < COUNT(work->starts, Start); i++) {
            Start start = ((Start *)work->starts.bytes)[i];
            if ((start.symbol + shift) % group == 0)
                try_headless(work, bytes + cut, length - cut, (start.symbol + shift) / group * width - cut, start.unbroken * width / group);
        }
    }
}

static void sift_numbers(Work *work, size_t count) {
    if (count < MIN_TEXT) return;
    sift(work, work->bytes.bytes, count);
    for (size_t offset = 0; offset < 3; offset++) try_headless(work, work->bytes.bytes, count, offset, count);
}

static void decode_numbers(Work *work, const Alphabet *alphabet, const u8 *run, size_t size, bool backwards) {
    if (!reserve(&work->bytes, size)) return;
    size_t count = 0;
    int number = -1;
    for (size_t i = 0; i <= size; i++) {
        u8 value = i == size ? SKIP : alphabet->values[run[backwards ? size - 1 - i : i]];
        if (value != SKIP) {
            number = Py_MIN(256, Py_MAX(number, 0) * alphabet->base + (value & ~TELLING));
            continue;
        }
        if (number == 256) sift_numbers(work, count), count = 0;
        else if (number >= 0) work->bytes.bytes[count++] = number;
        number = -1;
    }
    sift_numbers(work, count);
}

static bool is_lopsided(const u8 *run, size_t size, size_t count) {
    size_t lower = 0, upper = 0, digits = 0;
    if (count > MAX_LOPSIDED) return false;
    for (size_t i = 0; i < size; i++)
        lower += (u8)(run[i] - 'a') < 25, upper += (u8)(run[i] - 'A') < 26, digits += (u8)(run[i] - '1') < 9;
    return 10 * lower > 6 * count + 15 || 10 * upper > 7 * count + 20 || 10 * digits > 4 * count + 20;
}

static void decode_region(Work *work, const Alphabet *alphabet, int number, const u8 *region, size_t size) {
    const u8 *values = alphabet->values;
    size_t shortest = alphabet->shortest, count = 0, start = 0;
    for (size_t at = 0; at <= size; at++) {
        u8 value = at == size ? BREAK : values[region[at]];
        size_t broken = -(size_t)(value == BREAK);
        if (RARELY(broken & (count >= shortest))) {
            size_t telling = alphabet->base == 85 && is_lopsided(region + start, at - start, count) ? at : start;
            while (telling < at && (u8)(values[region[telling]] - TELLING) >= SKIP - TELLING) telling++;
            for (int backwards = 0; backwards < 2 && telling < at; backwards++) {
                work->reading = 2 * number + backwards;
                (alphabet->group ? decode_groups : decode_numbers)(work, alphabet, region + start, at - start, backwards);
            }
        }
        count = (count + (value != SKIP)) & ~broken;
        start = (start & ~broken) | ((at + 1) & broken);
    }
}

static bool decode_all(const Decoder *self, const u8 *data, size_t size, Work *work) {
    u32(*marks)[FAMILIES] = calloc(size / STEP + 3, sizeof *marks);
    if (!marks) return false;
    mark_regions(data, size, marks);
    for (int family = 0; family < FAMILIES; family++)
        for (size_t start = 0, end = 0; next_region(data, size, marks, family, &start, &end);)
            for (int number = 0; number < self->count; number++)
                if (self->alphabets[number].family == family)
                    decode_region(work, self->alphabets + number, number, data + start, end - start);
    free(marks);
    bool failed = work->packed.failed | work->kept.failed | work->symbols.failed | work->starts.failed | work->bytes.failed;
    for (int reading = 0; reading < 4 * self->count; reading++) failed |= work->texts[reading].failed;
    return !failed;
}

static PyObject *results(const Work *work) {
    PyObject *texts = PyList_New(0), *packed = PyList_New(0), *bytes = NULL;
    for (int reading = 0; texts && reading < 4 * MAX_ALPHABETS; reading++)
        if (work->texts[reading].size)
            give(&texts, Py_BuildValue("iiy#", reading / 2, reading % 2, work->texts[reading].bytes, (Py_ssize_t)work->texts[reading].size));
    const Packed *items = (Packed *)work->packed.bytes;
    for (size_t i = 0; texts && packed && i < COUNT(work->packed, Packed); i++) {
        if (!i || items[i].from != items[i - 1].from)
            Py_XSETREF(bytes, PyBytes_FromStringAndSize((char *)work->kept.bytes + items[i].from, items[i].size));
        give(&packed, Py_BuildValue("nOnn", items[i].reading, bytes, items[i].offset, items[i].kind));
    }
    Py_XDECREF(bytes);
    return Py_BuildValue("NN", texts, packed);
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
    for (int reading = 0; reading < 4 * self->count; reading++) free(work.texts[reading].bytes);
    free(work.packed.bytes), free(work.kept.bytes), free(work.symbols.bytes), free(work.starts.bytes), free(work.bytes.bytes);
    return result;
}

static bool read_alphabet(Decoder *self, PyObject *tuple) {
    Alphabet *alphabet = self->alphabets + self->count;
    const u8 *values;
    Py_ssize_t size;
    if (self->count == MAX_ALPHABETS) return PyErr_Format(PyExc_ValueError, "too many alphabets"), false;
    if (!PyArg_ParseTuple(tuple, "iiiiiy#", &alphabet->family, &alphabet->base, &alphabet->group, &alphabet->width,
                          &alphabet->shortest, &values, &size))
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
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.proof.kernels._radix.RadixDecoder",
    .tp_basicsize = sizeof(Decoder), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = decoder_new, .tp_methods = methods,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_radix", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__radix(void) {
    fill_class_tables();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &DecoderType) < 0) Py_CLEAR(module);
    return module;
}
