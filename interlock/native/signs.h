/* Up to 64 short patterns of byte classes, all tried at once: bit p of masks[k][c] is set if pattern p takes c at k.
 *
 * A shift-or pass, with one vector lane for each pattern, finds the blocks where a pattern starts. */
enum { SIGN_LENGTH = 8, MAX_SIGNS = 64, FIRST_MAGIC = 64, SIGN_LANES = 32, SIGN_BLOCK = 24 };

typedef u8 SignLanes __attribute__((vector_size(SIGN_LANES), aligned(1)));

typedef struct {
    SignLanes refusals[256][2];   /* bit k of lane p: pattern p does not take this byte at k */
    SignLanes ends[2][2];         /* the top bit in the lanes of all patterns, and of the magic ones */
    SignLanes past_end;           /* the same for the lack of a byte, in the first lanes */
    u64 masks[SIGN_LENGTH][256];
    u64 fitting[SIGN_LENGTH + 1]; /* the patterns no longer than this */
    u64 magic;                    /* the patterns whose kind is FIRST_MAGIC or more */
    int count, kinds[MAX_SIGNS];
} Signs;

bool read_signs(Signs *signs, PyObject *tuple);
bool may_be_deflate(const u8 *data, size_t size);
int formats_at(const u8 *data, size_t size, size_t unbroken);

/* Passes over the whole blocks before `safe` in which no pattern starts. */
static INLINE size_t skip_blocks(const Signs *signs, const u8 *data, size_t at, size_t safe, bool only_magic, int halves) {
    SignLanes refused[2] = {{0}};
    for (int k = 0; k < SIGN_LENGTH - 1; k++)
        for (int half = 0; half < halves; half++) refused[half] = (refused[half] + refused[half]) | signs->refusals[data[at + k]][half];
    for (; at + SIGN_BLOCK <= safe; at += SIGN_BLOCK) {
        SignLanes always[2] = {~(SignLanes){0}, ~(SignLanes){0}};
        _Pragma("GCC unroll 8")
        for (int i = SIGN_LENGTH - 1; i < SIGN_LENGTH - 1 + SIGN_BLOCK; i++)
            for (int half = 0; half < halves; half++)
                always[half] &= refused[half] = (refused[half] + refused[half]) | signs->refusals[data[at + i]][half];
        SignLanes started = (~always[0] & signs->ends[only_magic][0]) | (~always[1] & signs->ends[only_magic][1]);
        u64 words[4];
        memcpy(words, &started, sizeof words);
        if (RARELY(words[0] | words[1] | words[2] | words[3])) break;
    }
    return at;
}

/* False only if no pattern starts anywhere. Quicker than next_sign on a few bytes. */
static INLINE bool may_hold_sign(const Signs *signs, const u8 *data, size_t size) {
    SignLanes refused = ~(SignLanes){0}, always = refused;
    for (size_t at = 0; at < size; at++) always &= refused = (refused + refused) | signs->refusals[data[at]][0];
    for (int k = 1; k < SIGN_LENGTH; k++) always &= refused = (refused + refused) | signs->past_end;
    u64 words[4];
    always = ~always & signs->ends[0][0];
    memcpy(words, &always, sizeof words);
    return signs->count > SIGN_LANES || words[0] | words[1] | words[2] | words[3];
}

/* The first position from `at` to `stop` where a pattern starts, or `stop`. */
static INLINE size_t next_sign(const Signs *signs, const u8 *data, size_t size, size_t at, size_t stop, bool only_magic, u64 *found) {
    const u64(*masks)[256] = signs->masks;
    u64 wanted = only_magic ? signs->magic : ~0ull;
    size_t safe = size < SIGN_LENGTH ? 0 : Py_MIN(stop, size - SIGN_LENGTH + 1);
    if (at + SIGN_BLOCK <= safe)
        at = signs->count > SIGN_LANES ? skip_blocks(signs, data, at, safe, only_magic, 2) : skip_blocks(signs, data, at, safe, only_magic, 1);
    for (; at < safe; at++) {
        const u8 *p = data + at;
        u64 live = wanted & masks[0][p[0]] & masks[1][p[1]] & masks[2][p[2]] & masks[3][p[3]] & masks[4][p[4]];
        if (RARELY(live) && (*found = live & masks[5][p[5]] & masks[6][p[6]] & masks[7][p[7]])) return at;
    }
    for (; at < stop; at++) {
        u64 live = wanted & signs->fitting[size - at];
        for (size_t k = 0; live && k < size - at; k++) live &= masks[k][data[at + k]];
        if ((*found = live)) return at;
    }
    return stop;
}
