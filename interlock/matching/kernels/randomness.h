/* The twin of randomness.py, which says what it does and holds the tables. */
enum { WINDOW = 12, HONEST_SCORE = 6, UNSCORED = 9 };

static u8 KINDS[256];
static int8_t GAINS[UNSCORED][16];

static bool load_gains(void) {
    PyObject *kinds = from_twin("interlock.matching.kernels.randomness", "KINDS");
    PyObject *gains = kinds ? from_twin("interlock.matching.kernels.randomness", "GAINS") : NULL;
    if (gains) memcpy(KINDS, PyBytes_AS_STRING(kinds), sizeof KINDS);
    for (int left = 0; gains && left < UNSCORED; left++)
        for (int right = 0; right < UNSCORED; right++)
            GAINS[left][right] = PyLong_AsLong(PyTuple_GET_ITEM(PyTuple_GET_ITEM(gains, left), right));
    Py_XDECREF(kinds);
    Py_XDECREF(gains);
    return !PyErr_Occurred();
}

static bool looks_random(const u8 *token, size_t size) {
    int64_t totals[16] = {0}, total = 0;
    size_t pairs = 0;
    for (size_t at = 0, left = UNSCORED; at < size; at++) {
        size_t right = KINDS[token[at]];
        if (right == UNSCORED) continue;
        if (left != UNSCORED) {
            totals[++pairs % 16] = total += GAINS[left][right];
            if (pairs >= WINDOW && total - totals[(pairs - WINDOW) % 16] < HONEST_SCORE) return true;
        }
        left = right;
    }
    return false;
}
