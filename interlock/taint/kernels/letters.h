/* The twin of letters.py, which says what it does. */

static const char *const FOLLOWERS[26] = {
    "bcdfgiklmnprstuvwxy", "aceijlorsuy", "acehiklmorstu", "adeilorstu", "abcdefgiklmnopqrstvwxy", "aefilorstu",
    "aehilnorsu", "aeiortu", "abcdefglmnoprstvxz", "aeosu", "aeilsw", "acdefilnopstuy", "abdeimlopstuy",
    "acdefgiklnopstuvy", "abcdfgiklmnoprstuvw", "adehiloprstuy", "u", "acdefgiklmnoprstuvy", "acefghiklmnoprstuy",
    "acdefhilmnoprstuwy", "abcdefgilmnoprst", "aeio", "aehinors", "aceipt", "einopst", "aei",
};
static u32 FOLLOWER_BITS[26], VOWEL_BITS;

static inline bool is_lower(u8 c) { return (u8)(c - 'a') < 26; }
static inline bool is_upper(u8 c) { return (u8)(c - 'A') < 26; }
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

static size_t count_alnum(const u8 *data, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++) count += is_alnum(data[i]);
    return count;
}

static PyObject *noise(PyObject *Py_UNUSED(module), PyObject *argument) {
    Bytes value;
    if (!read_bytes(argument, &value)) return NULL;
    u8 *rest = PyMem_Malloc(value.size + 1);
    if (!rest) return PyErr_NoMemory();
    memcpy(rest, value.data, value.size);
    for (Span run = {0}; next_count(value.data, value.size, 3, 4, &run);) memset(rest + run.start, ' ', run.end - run.start);
    size_t own = count_alnum(rest, value.size);
    for (Span word = {0}; next_word(rest, value.size, &word);) own -= word.end - word.start;
    PyMem_Free(rest);
    return numbers(2, (size_t[]){own, count_alnum(value.data, value.size)});
}

static PyObject *filler(PyObject *Py_UNUSED(module), PyObject *argument) {
    Bytes value;
    PyObject *found = read_bytes(argument, &value) ? PyList_New(0) : NULL;
    for (Span run = {0}; found && next_count(value.data, value.size, 7, 11, &run);) give(&found, numbers(2, (size_t[]){run.start, run.end}));
    return found;
}

static PyObject *words(PyObject *Py_UNUSED(module), PyObject *argument) {
    Bytes value;
    PyObject *found = read_bytes(argument, &value) ? PyList_New(0) : NULL;
    for (Span word = {0}; found && next_word(value.data, value.size, &word);) give(&found, numbers(2, (size_t[]){word.start, word.end}));
    return found;
}
