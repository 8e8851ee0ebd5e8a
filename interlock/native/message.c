/* Whole messages. message.py says what each function does. */
#include "native.h"

/* ---- Walks through parsed JSON ---- */

enum { SHALLOW = 32 };

typedef struct { PyObject *container; Py_ssize_t at; } Level; /* borrowed: no Python code runs during a walk */

static PyObject *next_member(Level *level) {
    PyObject *item;
    if (PyDict_CheckExact(level->container)) return PyDict_Next(level->container, &level->at, NULL, &item) ? item : NULL;
    return level->at < PyList_GET_SIZE(level->container) ? PyList_GET_ITEM(level->container, level->at++) : NULL;
}

/* Adds the strings to `found`, if given. 1 as soon as there are more than `limit` levels, and -1 on failure. */
static int descend(PyObject *item, PyObject *found, Py_ssize_t limit) {
    Level first[SHALLOW], *levels = first;
    Py_ssize_t depth = 0, room = SHALLOW;
    int outcome = 0;
    while (item && !outcome) {
        if (PyUnicode_CheckExact(item)) {
            if (found) outcome = PyList_Append(found, item);
        } else if (PyDict_CheckExact(item) || PyList_CheckExact(item)) {
            if ((outcome = depth >= limit)) break;
            if (depth == room) {
                Level *more = PyMem_New(Level, 2 * room);
                if ((outcome = more ? 0 : (PyErr_NoMemory(), -1))) break;
                memcpy(more, levels, depth * sizeof *more);
                if (levels != first) PyMem_Free(levels);
                levels = more, room *= 2;
            }
            levels[depth++] = (Level){item, 0};
        }
        for (item = NULL; depth && !(item = next_member(levels + depth - 1));) depth--;
    }
    if (levels != first) PyMem_Free(levels);
    return outcome;
}

static PyObject *strings_in(PyObject *Py_UNUSED(module), PyObject *value) {
    PyObject *found = PyList_New(0);
    if (found && descend(value, found, PY_SSIZE_T_MAX) < 0) Py_CLEAR(found);
    return found;
}

static PyObject *is_deeper_than(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (!expect(count, 2)) return NULL;
    Py_ssize_t limit = PyLong_AsSsize_t(arguments[1]);
    int deeper = limit == -1 && PyErr_Occurred() ? -1 : descend(arguments[0], NULL, limit);
    return deeper < 0 ? NULL : PyBool_FromLong(deeper);
}

/* ---- A message as the text to search ---- */

enum { SAMPLE = 1024 };

static PyObject *NUMBER, *TOOL, *NO_KEY;

typedef struct { PyObject *key, *item; } Pending; /* borrowed from the message */
typedef struct { List pending, keys; PyObject *fields; size_t size; } Walk;

static PyObject *utf8(PyObject *text) { return PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"); }

static PyObject *spell_number(PyObject *number) {
    PyObject *text = PyObject_Str(number), *spelt = text ? utf8(text) : NULL;
    Py_XDECREF(text);
    if (spelt || !PyErr_ExceptionMatches(PyExc_ValueError)) return spelt;
    PyErr_Clear(); /* an integer too long for str() */
    PyObject *spell = from_python("interlock.native.message", "spell_number");
    spelt = spell ? PyObject_CallOneArg(spell, number) : NULL;
    Py_XDECREF(spell);
    return spelt;
}

/* Takes both references. */
static void add_field(Walk *walk, PyObject *key, PyObject *text) {
    walk->size += text ? PyBytes_GET_SIZE(text) + 1 : 0;
    give(&walk->fields, key && text ? PyTuple_Pack(2, key, text) : NULL);
    Py_XDECREF(key);
    Py_XDECREF(text);
}

static void add_members(Walk *walk, PyObject *object, bool is_request) {
    if (!PyDict_GET_SIZE(object)) return;
    if (!reserve(&walk->pending, walk->pending.size + PyDict_GET_SIZE(object) * sizeof(Pending))) return;
    walk->pending.size += PyDict_GET_SIZE(object) * sizeof(Pending);
    Pending *top = (Pending *)(walk->pending.bytes + walk->pending.size);
    PyObject *key, *item;
    for (Py_ssize_t at = 0; walk->fields && PyDict_Next(object, &at, &key, &item);) {
        *--top = (Pending){is_request && PyUnicode_Check(key) && !PyUnicode_CompareWithASCIIString(key, "name") ? TOOL : key, item};
        PyObject *name = utf8(key);
        if (!name) Py_CLEAR(walk->fields);
        else append(&walk->keys, PyBytes_AS_STRING(name), PyBytes_GET_SIZE(name)), append(&walk->keys, "\n", 1);
        Py_XDECREF(name);
    }
}

static void visit(Walk *walk, PyObject *key, PyObject *item) {
    if (PyUnicode_Check(item)) {
        add_field(walk, Py_NewRef(key), utf8(item));
    } else if (PyDict_Check(item)) {
        add_members(walk, item, !PyUnicode_GET_LENGTH(key) || !PyUnicode_CompareWithASCIIString(key, "params"));
    } else if (PyList_Check(item) || PyTuple_Check(item)) {
        for (Py_ssize_t i = PySequence_Fast_GET_SIZE(item); i--;)
            append(&walk->pending, &(Pending){key, PySequence_Fast_GET_ITEM(item, i)}, sizeof(Pending));
    } else if (PyBytes_Check(item)) {
        add_field(walk, Py_NewRef(key), Py_NewRef(item));
    } else if (item != Py_None && !PyBool_Check(item)) {
        PyObject *text = spell_number(item);
        add_field(walk, text ? PyUnicode_Concat(NUMBER, key) : NULL, text);
    }
}

static PyObject *joined(const Walk *walk) {
    size_t keys = walk->keys.size - (walk->keys.size > 0);
    PyObject *data = PyBytes_FromStringAndSize(NULL, walk->size + keys);
    if (!data) return NULL;
    char *out = PyBytes_AS_STRING(data);
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(walk->fields); i++) {
        PyObject *text = PyTuple_GET_ITEM(PyList_GET_ITEM(walk->fields, i), 1);
        memcpy(out, PyBytes_AS_STRING(text), PyBytes_GET_SIZE(text));
        out += PyBytes_GET_SIZE(text), *out++ = '\n';
    }
    if (keys) memcpy(out, walk->keys.bytes, keys);
    return data;
}

static PyObject *flatten(PyObject *Py_UNUSED(module), PyObject *value) {
    Walk walk = {.fields = PyList_New(0)};
    if (walk.fields) visit(&walk, NO_KEY, value);
    while (walk.fields && walk.pending.size) {
        Pending next = *(Pending *)(walk.pending.bytes + (walk.pending.size -= sizeof(Pending)));
        visit(&walk, next.key, next.item);
    }
    PyObject *data = !walk.fields ? NULL : walk.pending.failed || walk.keys.failed ? PyErr_NoMemory() : joined(&walk);
    PyObject *result = data ? PyTuple_Pack(2, data, walk.fields) : NULL;
    Py_XDECREF(data);
    Py_XDECREF(walk.fields);
    free(walk.pending.bytes), free(walk.keys.bytes);
    return result;
}

static PyObject *digits_in(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    Py_ssize_t stride = size / SAMPLE | 1;
    u32 count = 0;
    if (stride == 1) for (Py_ssize_t at = 0; at < size; at++) count += (u8)(data[at] - '0') < 10;
    else for (Py_ssize_t at = 0; at < size; at += stride) count += (u8)(data[at] - '0') < 10;
    return PyLong_FromSsize_t(stride * count);
}

/* ---- The screen. Each test gives 1 for yes, 0 for no and -1 on failure ---- */

enum { MAX_SCREENED = 8192, MAX_WORK = 4 * MAX_SCREENED, LEVELS = 8, DECODING = 2, HEAD = 16 };
enum { FIND_SIGNS, DECODE_RADIX, WITHOUT_SEPARATORS, PEELERS };
enum { LINES, SCRAPS, PACKED };

static int gives_nothing(PyObject *function, PyObject *data) {
    PyObject *found = PyObject_CallOneArg(function, data);
    int nothing = found ? PyObject_Not(found) : -1;
    Py_XDECREF(found);
    return nothing;
}

static int matches_nothing(PyObject *data, PyObject *finders) {
    int nothing = 1;
    for (Py_ssize_t i = 0; nothing > 0 && i < PyList_GET_SIZE(finders); i++) nothing = gives_nothing(PyList_GET_ITEM(finders, i), data);
    return nothing;
}

static bool has_latin1_control(PyObject *data) {
    const u8 *at = (u8 *)PyBytes_AS_STRING(data), *end = at + PyBytes_GET_SIZE(data);
    while ((at = memchr(at, 0xC2, end - at)) && ++at < end)
        if ((u8)(*at - 0x80) < 32) return true;
    return false;
}

static int runs_out(PyObject *data, PyObject *finders, PyObject *peelers, int levels, size_t *work) {
    if (levels <= 0 || (*work += PyBytes_GET_SIZE(data)) > MAX_WORK || has_latin1_control(data)) return 0;
    int plain = gives_nothing(PyTuple_GET_ITEM(peelers, FIND_SIGNS), data);
    if (plain > 0) plain = matches_nothing(data, finders);
    if (plain <= 0) return plain;

    PyObject *decoded = PyObject_CallOneArg(PyTuple_GET_ITEM(peelers, DECODE_RADIX), data);
    if (!decoded) return -1;
    plain = !PyList_GET_SIZE(PyTuple_GET_ITEM(decoded, PACKED));
    for (int part = LINES; part <= SCRAPS; part++)
        for (Py_ssize_t i = 0; plain > 0 && i < PyList_GET_SIZE(PyTuple_GET_ITEM(decoded, part)); i++) {
            PyObject *text = PyTuple_GET_ITEM(PyList_GET_ITEM(PyTuple_GET_ITEM(decoded, part), i), 1);
            plain = part == LINES ? runs_out(text, finders, peelers, levels - DECODING, work) : matches_nothing(text, finders);
        }
    Py_DECREF(decoded);
    if (plain <= 0) return plain;

    PyObject *joined = PyObject_CallOneArg(PyTuple_GET_ITEM(peelers, WITHOUT_SEPARATORS), data);
    if (!joined) return -1;
    for (Py_ssize_t i = 0; plain > 0 && i < PyTuple_GET_SIZE(joined); i++)
        if (PyBytes_GET_SIZE(PyTuple_GET_ITEM(joined, i))) plain = runs_out(PyTuple_GET_ITEM(joined, i), finders, peelers, levels - 1, work);
    Py_DECREF(joined);
    return plain;
}

static PyObject *is_plain(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    if (count != 3 || !PyBytes_Check(arguments[0]) || !PyList_Check(arguments[1]) || !PyTuple_Check(arguments[2]) ||
        PyTuple_GET_SIZE(arguments[2]) != PEELERS)
        return PyErr_Format(PyExc_TypeError, "expected bytes, a list of finders and a tuple of peelers");
    const u8 *data = (u8 *)PyBytes_AS_STRING(arguments[0]);
    Py_ssize_t size = PyBytes_GET_SIZE(arguments[0]);
    int plain = size <= MAX_SCREENED;
    for (Py_ssize_t at = 0; at < Py_MIN(size, HEAD); at++) plain &= ((u8)(data[at] - ' ') < 95) | ((u8)(data[at] - '\t') < 5);
    if (plain) plain = runs_out(arguments[0], arguments[1], arguments[2], LEVELS, &(size_t){0});
    return plain < 0 ? NULL : PyBool_FromLong(plain);
}

static PyMethodDef functions[] = {
    FUNCTION(strings_in, METH_O),
    FUNCTION(is_deeper_than, METH_FASTCALL),
    FUNCTION(flatten, METH_O),
    FUNCTION(digits_in, METH_O),
    FUNCTION(is_plain, METH_FASTCALL),
    {0},
};

bool add_message(PyObject *module) {
    NUMBER = PyUnicode_FromStringAndSize("\0", 1), TOOL = PyUnicode_FromStringAndSize("\0tool", 5), NO_KEY = PyUnicode_FromString("");
    if (!NUMBER || !TOOL || !NO_KEY) return false;
    return !PyModule_AddFunctions(module, functions);
}
