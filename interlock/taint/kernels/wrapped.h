/* The twin of wrapped.py, which says what it does. */

static inline bool in_base64(u8 c) { return is_alnum(c) | (c == '+') | (c == '/') | (c == '-') | (c == '_'); }

static PyObject *base64_starts(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    Bytes text;
    size_t least;
    if (!expect(count, 2) || !read_bytes(arguments[0], &text) || !read_size(arguments[1], &least)) return NULL;
    if (!least) return PyErr_Format(PyExc_ValueError, "a run has at least one byte");
    List starts = {0};
    PyThreadState *state = release_gil_for(text.size);
    /* Reading each window from its end skips most of an ordinary text. */
    for (size_t start = 0; start + least <= text.size;) {
        size_t at = start + least;
        while (at > start && in_base64(text.data[at - 1])) at--;
        if (at == start) {
            append(&starts, &start, sizeof start);
            for (at += least; at < text.size && in_base64(text.data[at]);) at++;
        }
        start = at;
    }
    retake_gil(state);
    PyObject *found = starts.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(starts, size_t); i++) give(&found, PyLong_FromSize_t(((size_t *)starts.bytes)[i]));
    free(starts.bytes);
    return found;
}

static size_t opening_length(const u8 *data, size_t size, bool is_first) {
    if (is_first && size >= 2 && data[0] == '[' && (data[1] == '"' || data[1] == '\'')) return 2;
    if (size >= 3 && !memcmp(data, "\":\"", 3)) return 3;
    return size >= 4 && !memcmp(data, "\": \"", 4) ? 4 : 0;
}

static void append_opened(List *out, const u8 *line, size_t size) {
    bool is_first = !out->size;
    if (!reserve(out, out->size + size + 1)) return;
    if (!is_first) out->bytes[out->size++] = '\n';
    for (size_t at = 0, length; at < size; at += length ? length : 1) {
        length = line[at] == '"' || !at ? opening_length(line + at, size - at, is_first && !at) : 0;
        out->bytes[out->size++] = length ? '\n' : line[at];
    }
}

static PyObject *escaped_lines(PyObject *Py_UNUSED(module), PyObject *argument) {
    Bytes text;
    if (!read_bytes(argument, &text)) return NULL;
    List out = {0};
    const u8 *end = text.data + text.size;
    for (const u8 *at = text.data; (at = memchr(at, '\\', end - at)) && ++at < end;) {
        if (!memchr("n\"'/u", *at, 5)) continue;
        const u8 *line = at, *line_end = memchr(at, '\n', end - at);
        while (line > text.data && line[-1] != '\n') line--;
        at = line_end ? line_end : end;
        append_opened(&out, line, at - line);
    }
    PyObject *lines = out.failed ? PyErr_NoMemory() : PyBytes_FromStringAndSize((char *)out.bytes, out.size);
    free(out.bytes);
    return lines;
}

/* The number in a `\uXXXX` at `at`, or -1. */
static long code_unit(const u8 *at, const u8 *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    long unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!Py_ISXDIGIT(at[i])) return -1;
        unit = unit << 4 | ((at[i] & 15) + 9 * (at[i] > '9'));
    }
    return unit;
}

static u8 *put_utf8(u8 *out, long code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (more ? 0xFF80 >> more : 0) | code >> 6 * more;
    while (more--) *out++ = 0x80 | (code >> 6 * more & 63);
    return out;
}

static PyObject *unescape(PyObject *Py_UNUSED(module), PyObject *argument) {
    static const char LETTERS[] = "nrt\"'/\\", MEANINGS[] = "\n\r\t\"'/\\";
    Bytes text;
    PyObject *plain = read_bytes(argument, &text) ? PyBytes_FromStringAndSize(NULL, text.size) : NULL;
    if (!plain) return NULL;
    u8 *start = (u8 *)PyBytes_AS_STRING(plain), *out = start;
    for (const u8 *at = text.data, *end = at + text.size; at < end;) {
        const char *letter;
        long code, low;
        if (*at != '\\' || at + 1 == end) {
            *out++ = *at++;
        } else if ((letter = memchr(LETTERS, at[1], sizeof LETTERS - 1))) {
            *out++ = MEANINGS[letter - LETTERS], at += 2;
        } else if ((code = code_unit(at, end)) >= 0) {
            at += 6;
            if (code >> 10 == 0x36 && (low = code_unit(at, end)) >> 10 == 0x37) code = 0x10000 + ((code & 1023) << 10 | (low & 1023)), at += 6;
            out = put_utf8(out, code);
        } else {
            *out++ = *at++;
        }
    }
    _PyBytes_Resize(&plain, out - start);
    return plain;
}
