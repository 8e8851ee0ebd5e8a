/* The twin of periodic.py, which says what it does. */
#include "common.h"

enum { MAX_PERIOD = 132, SHORT_PERIOD = 10, LONG_WORD = 7, MIN_PAYLOAD = 8, MAX_OVERLAP = 256, SHORT_TEXT = 2048, BLOCK = 1024 };
enum { BINARY_REPEATS = 3, MAX_ROW = 24, MIN_ROWS = 3 };

static u8 NEEDED[256]; /* how many times a gap must repeat; 0 if the byte is no separator */

static bool is_constant(const u8 *data, size_t first, size_t last, size_t period) {
    if (is_alnum(data[first])) return false;
    for (size_t at = first; at <= last; at += period)
        if (data[at] != data[first]) return false;
    return true;
}

static bool has_control(const u8 *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((u8)(data[i] - 1) < 8 || (u8)(data[i] - 14) < 18) return true;
    return false;
}

static bool is_word(const u8 *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((u8)(data[i] - 'a') >= 26) return false;
    return true;
}

static bool is_label(const u8 *data, size_t start, size_t end, size_t period) {
    bool constant = true, counting = true;
    for (size_t at = start; at < end && (constant || counting); at += period) {
        u8 before = data[at == start ? at : at - period], digit = data[at] == ' ' ? 0 : data[at] - '0';
        constant &= data[at] == before;
        counting = counting && digit < 10 && (digit + 10 - (before == ' ' ? 0 : before - '0')) % 10 <= 1;
    }
    return constant || counting;
}

static void append_without_labels(const u8 *data, size_t size, size_t start, size_t end, size_t period, size_t group, List *out) {
    size_t kept[MAX_ROW], count = 0, edge = period * (end - start > (MIN_ROWS + 1) * period);
    for (size_t column = 0; column < group; column++)
        if (!is_label(data, start + edge + column, end - edge, period)) kept[count++] = column;
    if (!count || count == group) return;
    for (size_t next = start; next < end + 2 * period; next += period)
        for (size_t i = 0; i < count; i++)
            if (next + kept[i] >= period && next + kept[i] - period < size) append(out, data + next + kept[i] - period, 1);
    append(out, "\n", 1);
}

/* Copies out the groups round the separator at `at`. Returns where they end, or 0 if they are not worth it. */
static size_t join_groups(const u8 *data, size_t size, size_t at, size_t period, size_t floor, List *out) {
    size_t first = at, last = at, left = 0, right = 0;
    while (first >= floor + period && data[first - period] == data[at]) first -= period;
    while (last + period < size && data[last + period] == data[at]) last += period;
    if (last - first < 2 * period) return 0;
    while (left + 2 < period && is_constant(data, first + period - left - 1, last - left - 1, period)) left++;
    while (left + right + 2 < period && is_constant(data, first + right + 1, last - period + right + 1, period)) right++;
    size_t group = period - 1 - left - right, end = Py_MIN(size, last + right + 1 + group);
    if (((last - first) / period + 2) * group < MIN_PAYLOAD) return last;
    if (first > left) {
        size_t lead = Py_MIN(first - left, group);
        append(out, data + first - left - lead, lead);
        if (first - left > group && is_word(data + first - left - group - 1, group + 1)) append(out, "\n", 1);
    }
    for (size_t from = first + right + 1; from < end; from += period) append(out, data + from, Py_MIN(group, end - from));
    append(out, "\n", 1);
    if (period <= MAX_ROW && last - first >= MIN_ROWS * period)
        append_without_labels(data, size, first + right + 1, last, period, group, out);
    return last;
}

static WIDE void find_groups(const u8 *data, size_t size, List out[2]) {
    struct { size_t last; u32 gap, repeats; } seen[256] = {0};
    size_t done = 0, needed_spaces = size > SHORT_TEXT ? 6 : 4;
    for (size_t block = 1; block < size; block += BLOCK) {
        uint16_t candidates[BLOCK];
        size_t count = 0;
        u8 is_candidate[BLOCK];
        size_t stop = Py_MIN(BLOCK, size - block);
        for (size_t i = 0; i < stop; i++)
            is_candidate[i] = !is_alnum(data[block + i]) & (data[block + i] < 0xC0) & (data[block + i] != data[block + i - 1]);
        _Pragma("GCC unroll 8")
        for (size_t i = 0; i < stop; i++) candidates[count] = i, count += is_candidate[i];
        for (size_t i = 0; i < count; i++) {
            size_t at = block + candidates[i];
            u8 c = data[at];
            size_t gap = at - seen[c].last, repeats = (seen[c].repeats + 1) & -(size_t)((u32)gap == seen[c].gap);
            seen[c].last = at, seen[c].gap = gap, seen[c].repeats = repeats;
            if (!RARELY(repeats >= NEEDED[c]) || gap < 2 || gap > MAX_PERIOD || at <= done) continue;
            if (c == ' ' && repeats < (gap == 2 ? 2 : needed_spaces - 2 * (gap >= LONG_WORD))) continue;
            bool is_row = c == '\n' && gap <= MAX_ROW && repeats >= MIN_ROWS - 1;
            if (gap > SHORT_PERIOD && !is_row && memchr(data + at - gap + 2, ' ', gap - 3)) continue;
            if (repeats < BINARY_REPEATS && has_control(data + at - gap + 1, gap - 1)) continue;
            if (out[0].size + out[1].size >= at + MAX_OVERLAP) continue;
            size_t overlap = Py_MIN(at + MAX_OVERLAP - out[0].size - out[1].size, MAX_OVERLAP);
            size_t end = join_groups(data, size, at, gap, done - Py_MIN(done, overlap), out + (c == 0));
            if (end) done = end;
        }
    }
}

static PyObject *without_separators(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    List out[2] = {0};
    PyThreadState *state = release_gil_for(size);
    find_groups((u8 *)data, size, out);
    retake_gil(state);
    PyObject *result = out[0].failed || out[1].failed
        ? PyErr_NoMemory()
        : Py_BuildValue("NN", PyBytes_FromStringAndSize((char *)out[0].bytes, out[0].size),
                        PyBytes_FromStringAndSize((char *)out[1].bytes, out[1].size));
    free(out[0].bytes), free(out[1].bytes);
    return result;
}

static PyMethodDef methods[] = {{"without_separators", without_separators, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_periodic", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__periodic(void) {
    for (int c = 0; c < 256; c++)
        NEEDED[c] = c >= 0xC0 || is_alnum(c) ? 0 : c >= 0x80 || c == ' ' ? 2 : 1;
    return PyModule_Create(&definition);
}
