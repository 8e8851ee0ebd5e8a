/* Where an escape or a container may start. signs.py says what each function does. */
#include "native.h"
#include "signs.h"

/* ---- Signs ---- */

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

bool read_signs(Signs *signs, PyObject *tuple) {
    for (; signs->count < PyTuple_GET_SIZE(tuple); signs->count++) {
        int number = signs->count, half = number / SIGN_LANES, lane = number % SIGN_LANES;
        if (!read_sign(signs, number, PyTuple_GET_ITEM(tuple, number))) return false;
        signs->ends[0][half][lane] = 128, signs->ends[1][half][lane] = 128 * (signs->magic >> number & 1);
        for (int k = 0; !half && k < SIGN_LENGTH; k++) signs->past_end[lane] |= (~signs->fitting[k] >> number & 1) << k;
        for (int c = 0; c < 256; c++)
            for (int k = 0; k < SIGN_LENGTH; k++) signs->refusals[c][half][lane] |= (~signs->masks[k][c] >> number & 1) << k;
    }
    return true;
}

enum { CLUSTER_GAP = 192, TEXT_SIDE = 32 };

typedef struct { PyObject_HEAD Signs signs; } Finder;
typedef struct { Py_ssize_t kind, first, last; } Cluster;

static bool IS_CONTROL[256];

static bool is_text(const u8 *data, size_t size) {
    bool controls = false;
    for (size_t i = 0; i < size; i++) controls |= IS_CONTROL[data[i]];
    return !controls;
}

static WIDE void find_clusters(const Signs *signs, const u8 *data, size_t size, List *clusters) {
    size_t latest[FIRST_MAGIC] = {0}; /* each kind's last cluster, counting from 1 */
    u64 found = 0;
    for (size_t at = 0; (at = next_sign(signs, data, size, at, size, false, &found)) < size && !clusters->failed; at++) {
        size_t before = Py_MIN(at, TEXT_SIDE);
        if (!is_text(data + at - before, before) && !is_text(data + at, Py_MIN(size - at, TEXT_SIDE))) found &= signs->magic;
        for (; found && !clusters->failed; found &= found - 1) {
            int kind = signs->kinds[__builtin_ctzll(found)];
            Cluster *open = kind < FIRST_MAGIC && latest[kind] ? (Cluster *)clusters->bytes + latest[kind] - 1 : NULL;
            if (open && at - open->last <= CLUSTER_GAP) {
                open->last = at;
                continue;
            }
            append(clusters, &(Cluster){kind, at, at}, sizeof(Cluster));
            if (kind < FIRST_MAGIC) latest[kind] = COUNT(*clusters, Cluster);
        }
    }
}

static PyObject *finder_clusters(Finder *self, PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    List clusters = {0};
    PyThreadState *state = release_gil_for(size);
    find_clusters(&self->signs, (u8 *)data, size, &clusters);
    retake_gil(state);
    PyObject *found = clusters.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(clusters, Cluster); i++) {
        Cluster cluster = ((Cluster *)clusters.bytes)[i];
        give(&found, Py_BuildValue("nnn", cluster.kind, cluster.first, cluster.last));
    }
    free(clusters.bytes);
    return found;
}

static PyObject *finder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *signs;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &signs)) return NULL;
    Finder *self = (Finder *)type->tp_alloc(type, 0);
    if (self && !read_signs(&self->signs, signs)) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyMethodDef methods[] = {{"clusters", (PyCFunction)finder_clusters, METH_O, NULL}, {0}};

static PyTypeObject FinderType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.native.SignFinder",
    .tp_basicsize = sizeof(Finder), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = finder_new, .tp_methods = methods,
};

/* ---- Compressed data with no magic number ---- */

enum { DEFLATE = 1, ZLIB = 2, BROTLI = 4, LZ4_BLOCK = 8, SIZED_LZ4_BLOCK = 16, MIN_STREAM = 10, FIXED_SYMBOLS = 48 };

typedef struct { const u8 *data; size_t size, at; } Bits; /* `at` counts bits; past the end they read as 0 */

static inline u32 take(Bits *bits, int count) {
    size_t byte = bits->at / 8;
    u64 word = 0;
    if (byte + 8 <= bits->size) word = load64(bits->data + byte);
    else if (byte < bits->size) memcpy(&word, bits->data + byte, bits->size - byte);
    word >>= bits->at % 8;
    bits->at += count;
    return word & ((1u << count) - 1);
}

/* Huffman codes are packed from their top bit. */
static inline u32 take_code(Bits *bits, int count) {
    u32 code = take(bits, count);
    code = (code & 0x55) << 1 | (code >> 1 & 0x55);
    code = (code & 0x33) << 2 | (code >> 2 & 0x33);
    return ((code & 15) << 4 | code >> 4) >> (8 - count);
}

enum { WHOLE_CODE = 1 << 15, DEFLATE_SPELLING = 19, BROTLI_SPELLING = 18 };
static const u8 DEFLATE_ORDER[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
static const u8 BROTLI_ORDER[] = {1, 2, 3, 4, 0, 5, 17, 6, 16, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* A complete code of at most 7 bits: how many symbols have each length, and the symbols, shortest first. */
typedef struct { u8 counts[8], symbols[DEFLATE_SPELLING]; } Code;

static Code code_of(const u8 *lengths, int size) {
    Code code = {{0}, {0}};
    for (int length = 1, count = 0; length < 8; length++)
        for (int symbol = 0; symbol < size; symbol++)
            if (lengths[symbol] == length) code.symbols[count++] = symbol, code.counts[length]++;
    return code;
}

static u32 take_symbol(Bits *bits, const Code *code) {
    for (u32 length = 1, rank = 0, shorter = 0;; rank -= code->counts[length], shorter += code->counts[length++])
        if ((rank = 2 * rank + take(bits, 1)) < code->counts[length]) return code->symbols[shorter + rank];
}

static bool dynamic_block_holds(Bits *bits) {
    u32 literals = take(bits, 5) + 257, distances = take(bits, 5) + 1, count = 0, last = 0, used = 0;
    if (literals > 286 || distances > 30) return false;
    u8 spelling[DEFLATE_SPELLING] = {0};
    for (u32 i = 0, listed = take(bits, 4) + 4; i < listed; i++) used += 128 >> (spelling[DEFLATE_ORDER[i]] = take(bits, 3)) & 127;
    if (used != 128) return false;
    Code code = code_of(spelling, DEFLATE_SPELLING);
    for (used = 0; count < literals && used <= WHOLE_CODE;) {
        u32 symbol = take_symbol(bits, &code), repeats = 1;
        if (symbol == 16) repeats = 3 + take(bits, 2);
        else if (symbol > 16) last = 0, repeats = symbol == 17 ? 3 + take(bits, 3) : 11 + take(bits, 7);
        else last = symbol;
        used += Py_MIN(repeats, literals - count) * (WHOLE_CODE >> last & (WHOLE_CODE - 1));
        count += repeats;
    }
    return used == WHOLE_CODE && bits->at < 8 * bits->size;
}

static bool literal_code_holds(Bits *bits) {
    u32 skipped = take(bits, 2), used = 0, listed = 0, count = 0, run = 0, before = 0, last = 8;
    if (skipped == 1) return true;
    u8 spelling[BROTLI_SPELLING] = {0};
    for (u32 i = skipped; i < BROTLI_SPELLING && used < 32; i++) {
        u32 first = take(bits, 2), length = first < 3 ? "\0\4\3"[first] : !take(bits, 1) ? 2 : take(bits, 1) ? 5 : 1;
        spelling[BROTLI_ORDER[i]] = length, used += 32 >> length & 31, listed += length > 0;
    }
    if (used != 32) return listed == 1;
    Code code = code_of(spelling, BROTLI_SPELLING);
    for (used = 0; count < 256 && used < WHOLE_CODE;) {
        u32 symbol = take_symbol(bits, &code), repeats = 1;
        if (symbol >= 16) {
            u32 earlier = run * (symbol == before), extra = symbol - 14;
            run = ((earlier ? earlier - 2 : 0) << extra) + take(bits, extra) + 3;
            repeats = run - earlier;
        }
        last = symbol && symbol < 16 ? symbol : last, before = symbol;
        used += repeats * (WHOLE_CODE >> last) * (symbol && symbol <= 16);
        count += repeats;
    }
    return used == WHOLE_CODE && count <= 256 && bits->at < 8 * bits->size;
}

static bool fixed_block_holds(Bits *bits) {
    u32 produced = 0;
    for (int i = 0; i < FIXED_SYMBOLS; i++) {
        u32 code = take_code(bits, 7);
        if (bits->at > 8 * bits->size) return false;
        if (!code) return produced >= 8;
        if (code >= 24) {
            code = code << 1 | take(bits, 1);
            if (code < 192 || code >= 200) {
                bits->at += code >= 200;
                produced++;
                continue;
            }
            code -= 168;
        }
        if (code > 29) return false;
        int extra = code < 9 || code == 29 ? 0 : (code - 5) / 4;
        u32 length = code == 29 ? 258 : code < 9 ? code + 2 : 3 + ((4 + (code - 1) % 4) << extra) + take(bits, extra);
        code = take_code(bits, 5);
        extra = code < 4 ? 0 : code / 2 - 1;
        if ((code < 4 ? code : ((2 + code % 2) << extra) + take(bits, extra)) >= produced) return false;
        produced += length;
    }
    return true;
}

bool may_be_deflate(const u8 *data, size_t size) {
    if (size < MIN_STREAM - 2) return false;
    Bits bits = {data, size, 1};
    u32 type = take(&bits, 2);
    if (type == 0) return data[0] < 2 && (data[1] ^ data[3]) == 255 && (data[2] ^ data[4]) == 255;
    if (type == 1) return fixed_block_holds(&bits);
    return type == 2 && dynamic_block_holds(&bits);
}

static bool may_be_brotli(const u8 *data, size_t size, size_t unbroken) {
    Bits bits = {data, size, 0};
    if (take(&bits, 1) && !take(&bits, 3)) bits.at += 3;
    u32 last = take(&bits, 1);
    if (last && take(&bits, 1)) return false;
    u32 nibbles = take(&bits, 2) + 4;
    if (nibbles == 7) return false;
    size_t length = take(&bits, 4 * nibbles) + 1;
    if (length < 8) return false;
    if (!last && take(&bits, 1))
        return !take(&bits, -bits.at % 8) && bits.at / 8 + length < size && data[bits.at / 8 + length] == 3;
    if (take(&bits, 3)) return length >= 1024 && length <= 16 * unbroken;
    if (take(&bits, 6) && length > 64 * unbroken) return false;
    return take(&bits, 4) >> 2 || literal_code_holds(&bits);
}

static bool may_be_lz4_block(const u8 *data, size_t size) {
    size_t literals = data[0] >> 4, at = 1;
    if (literals == 15)
        do literals += data[at];
        while (data[at++] == 255 && at < size);
    at += literals;
    if (literals >= 15 && data[0] == 0xF0 && at <= size && size - at <= 64) return true;
    if (at + 2 > size) return false;
    size_t distance = data[at] | data[at + 1] << 8;
    return distance && distance <= literals;
}

int formats_at(const u8 *data, size_t size, size_t unbroken) {
    if (size < MIN_STREAM) return 0;
    bool wrapped = (data[0] & 0x8F) == 8 && (data[0] << 8 | data[1]) % 31 == 0;
    return may_be_deflate(data, size) * DEFLATE | (wrapped && may_be_deflate(data + 2, size - 2)) * ZLIB |
           may_be_brotli(data, size, unbroken) * BROTLI | may_be_lz4_block(data, size) * LZ4_BLOCK |
           (data[3] < 4 && may_be_lz4_block(data + 4, size - 4)) * SIZED_LZ4_BLOCK;
}

static PyObject *headless_formats(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const u8 *data;
    Py_ssize_t size, offset, unbroken;
    if (!PyArg_ParseTuple(arguments, "y#nn", &data, &size, &offset, &unbroken)) return NULL;
    return PyLong_FromLong(offset >= 0 && offset < size ? formats_at(data + offset, size - offset, unbroken) : 0);
}

static PyMethodDef functions[] = {
    FUNCTION(headless_formats, METH_VARARGS),
    {0},
};

bool add_signs(PyObject *module) {
    for (int c = 1; c < 256; c++) IS_CONTROL[c] = c < 9 || (c > 13 && c < 32) || strchr("\x7f\xc0\xc1\xf5\xf7\xf8\xf9\xfd\xfe\xff", c);
    return !PyModule_AddFunctions(module, functions) && !PyModule_AddType(module, &FinderType);
}
