/* Runs of bytes that a text shares with others. search.py says what each function does. */
#include "native.h"

/* ---- With many values ---- */

enum { REVERSED = 1, ROT13 = 2, CROWD = 16, CONTEXT = 8, BLOCK = 64, RECENT = 32, BATCH = 256, PADDING = 16 };
enum { LETTER = '0', LONG_RUN = 128, OPEN_END = 32, MANY_RUNS = 4096 };

typedef struct { u8 *symbols; u32 length; } Entry;
typedef struct { u32 next, slot, offset, tag; } Posting; /* `next` counts from 1; 0 ends a chain */
typedef struct { u32 slot, orientation, start, length; } Share;
typedef struct { u8 size, bytes[CONTEXT]; } Edge; /* read away from the run */
typedef struct { Share share; Edge before, after; u32 hash; size_t from, to; } Match;
typedef struct { u32 slot, orientation; int64_t diagonal; size_t end; } Run;
typedef struct { size_t end, newest_end, newest_at; } Cover; /* a long run counts from the place after its own */

typedef struct {
    PyObject_HEAD
    u8 kept[256], anchor[256];
    int gram, stride, shortest, step, bits;
    List entries, postings;
    u32 *buckets, spare, live, stale;
    u64 *filter; /* three bits per posting: most probes end here, inside the cache */
    PyThread_type_lock lock; /* keeps writers out while a search runs without the GIL */
} Index;

static u8 LOWER[256], ROTATED[256], PAIRED[256];

static inline Posting *posting(const Index *self, u32 number) { return (Posting *)self->postings.bytes + number - 1; }
static inline u32 *bucket(const Index *self, u32 tag) { return self->buckets + (tag >> (32 - self->bits)); }
static inline u64 filter_bits(u32 tag) { return 1ull << (tag & 63) | 1ull << (tag >> 6 & 63) | 1ull << (tag >> 12 & 63); }

/* The same for a gram and its mirror image. `paired` has already merged each letter with its rot13. */
static inline u32 tag_of(const u8 *paired, int gram) {
    int unused = gram < 8 ? 64 - 8 * gram : 0;
    u64 head = load64(paired) << unused >> unused;
    u64 tail = __builtin_bswap64(load64(paired + (gram > 8 ? gram - 8 : 0))) >> unused;
    return (u32)(((head + tail) ^ (head ^ tail) >> 29) * 0x9E3779B97F4A7C15ull >> 32);
}

static u32 entry_tag(const Index *self, const u8 *symbols) {
    u8 paired[PADDING] = {0};
    for (int i = 0; i < self->gram; i++) paired[i] = PAIRED[symbols[i]];
    return tag_of(paired, self->gram);
}

static void link_posting(Index *self, u32 number) {
    Posting *item = posting(self, number);
    item->next = *bucket(self, item->tag);
    *bucket(self, item->tag) = number;
    self->filter[item->tag >> (34 - self->bits)] |= filter_bits(item->tag);
}

static bool rebuild(Index *self, int bits) {
    u32 *buckets = calloc((size_t)1 << bits, sizeof *buckets), *old = self->buckets;
    u64 *filter = calloc((size_t)1 << (bits - 2), sizeof *filter);
    if (!buckets || !filter) return free(buckets), free(filter), false;
    size_t old_count = old ? (size_t)1 << self->bits : 0;
    free(self->filter);
    self->buckets = buckets, self->filter = filter, self->bits = bits, self->stale = 0;
    for (size_t i = 0; i < old_count; i++)
        for (u32 number = old[i], next; number; number = next) {
            next = posting(self, number)->next;
            link_posting(self, number);
        }
    free(old);
    return true;
}

static bool insert(Index *self, u32 slot, u32 offset, u32 tag) {
    if (self->live >> self->bits && !rebuild(self, self->bits + 1)) return false;
    if (self->stale >> self->bits && !rebuild(self, self->bits)) return false;
    u32 number = self->spare;
    if (number) {
        self->spare = posting(self, number)->next;
    } else {
        if (!reserve(&self->postings, self->postings.size + sizeof(Posting))) return false;
        self->postings.size += sizeof(Posting);
        number = (u32)COUNT(self->postings, Posting);
    }
    *posting(self, number) = (Posting){0, slot, offset, tag};
    link_posting(self, number);
    self->live++;
    return true;
}

static bool same_key(const Index *self, const u8 *left, const u8 *right) {
    bool forward = true, backward = true;
    for (int i = 0; i < self->gram; i++) {
        forward &= PAIRED[left[i]] == PAIRED[right[i]];
        backward &= PAIRED[left[i]] == PAIRED[right[self->gram - 1 - i]];
    }
    return forward || backward;
}

static bool is_crowded(const Index *self, const u8 *gram, u32 tag) {
    const Entry *entries = (Entry *)self->entries.bytes;
    int count = 0;
    for (u32 number = *bucket(self, tag); number && count < CROWD; number = posting(self, number)->next) {
        const Posting *item = posting(self, number);
        count += item->tag == tag && same_key(self, gram, entries[item->slot].symbols + item->offset);
    }
    return count == CROWD;
}

static void drop_entry(Index *self, u32 slot) {
    if (slot >= COUNT(self->entries, Entry)) return;
    Entry *entry = (Entry *)self->entries.bytes + slot;
    for (u32 offset = 0; offset + self->gram <= entry->length; offset += self->stride)
        for (u32 *link = bucket(self, entry_tag(self, entry->symbols + offset)); *link;) {
            u32 number = *link;
            Posting *item = posting(self, number);
            if (item->slot != slot) {
                link = &item->next;
                continue;
            }
            *link = item->next;
            item->next = self->spare, self->spare = number;
            self->live--, self->stale++;
        }
    free(entry->symbols);
    *entry = (Entry){0};
}

static bool add_entry(Index *self, u32 slot, const u8 *value, size_t size) {
    drop_entry(self, slot);
    while (COUNT(self->entries, Entry) <= slot && !self->entries.failed)
        append(&self->entries, &(Entry){0}, sizeof(Entry));
    u8 *symbols = self->entries.failed || size > INT32_MAX ? NULL : malloc(size + 1);
    if (!symbols) return false;
    u32 length = 0;
    for (size_t i = 0; i < size; i++) symbols[length] = LOWER[value[i]], length += self->kept[value[i]];
    ((Entry *)self->entries.bytes)[slot] = (Entry){symbols, length};
    int64_t passed_over = -1;
    bool indexed = false;
    for (u32 offset = 0; offset + self->gram <= length; offset += self->stride) {
        bool anchored = false;
        u32 first = offset - Py_MIN(offset, (u32)self->step - 1), end = Py_MIN(length, offset + self->gram + self->step - 1);
        for (u32 i = first; i < end && !anchored; i++) anchored = self->anchor[symbols[i]];
        if (!anchored) continue;
        u32 tag = entry_tag(self, symbols + offset);
        if (is_crowded(self, symbols + offset, tag)) passed_over = offset;
        else if (insert(self, slot, offset, tag)) indexed = true;
        else return false;
    }
    return indexed || passed_over < 0 || insert(self, slot, passed_over, entry_tag(self, symbols + passed_over));
}

/* One search: the data, its symbols, and how many symbols come before each block of the data. */
typedef struct {
    const Index *index;
    const u8 *data;
    size_t size, length, reported, *before;
    u8 *symbols, *paired;
    List matches;
    Cover *covers;       /* by slot; NULL until there is a long run */
    Run runs[RECENT];    /* so that a long match is followed once, not once per gram */
    Run *more_runs;      /* takes over once there are many matches */
    u32 *places;         /* a hash table of `matches`, counted from 1, so that none is kept twice */
    size_t place_count;
} Search;

static size_t offset_of(const Search *search, size_t symbol) {
    size_t low = 0, high = (search->size + BLOCK - 1) / BLOCK;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (search->before[middle] <= symbol) low = middle;
        else high = middle;
    }
    size_t at = low * BLOCK;
    for (size_t count = search->before[low]; (count += search->index->kept[search->data[at]]) <= symbol;) at++;
    return at;
}

static Edge edge_of(const u8 *data, size_t nearest, size_t available, int step) {
    Edge edge = {0};
    for (bool ended = false; !ended && edge.size < Py_MIN(available, CONTEXT);) {
        u8 c = data[nearest + step * edge.size];
        edge.bytes[edge.size++] = (ended = is_alnum(c)) ? LETTER : c;
    }
    return edge;
}

static bool same_match(const u8 *data, const Match *one, const Match *other) {
    return one->hash == other->hash && !memcmp(&one->share, &other->share, sizeof(Share)) &&
           !memcmp(&one->before, &other->before, sizeof(Edge)) && !memcmp(&one->after, &other->after, sizeof(Edge)) &&
           one->to - one->from == other->to - other->from && !memcmp(data + one->from, data + other->from, one->to - one->from);
}

/* Where this match is, or else where it would go. */
static u32 *place_of(const Search *search, const Match *match) {
    const Match *kept = (Match *)search->matches.bytes;
    size_t at = match->hash % search->place_count;
    while (search->places[at] && !same_match(search->data, kept + search->places[at] - 1, match)) at = (at + 1) % search->place_count;
    return search->places + at;
}

static bool make_room(Search *search) {
    size_t count = COUNT(search->matches, Match);
    if (2 * count < search->place_count) return true;
    free(search->places);
    search->places = calloc(search->place_count = 4 * count + RECENT, sizeof(u32));
    for (size_t i = 0; search->places && i < count; i++) *place_of(search, (Match *)search->matches.bytes + i) = i + 1;
    return search->places;
}

static void record(Search *search, Share share, size_t from, size_t to) {
    if (search->matches.failed || (search->matches.failed = !make_room(search))) return;
    const u8 *data = search->data;
    Match match = {share, edge_of(data, from - 1, from, -1), edge_of(data, to, search->size - to, 1), 0, from, to};
    /* Python's keyed hash, so that no text can be built to collide. */
    Py_hash_t (*hash)(const void *, Py_ssize_t) = PyHash_GetFuncDef()->hash;
    match.hash = (u32)(hash(&match, offsetof(Match, after) + sizeof(Edge)) + hash(data + from, to - from));
    u32 *place = place_of(search, &match);
    if (*place) return;
    append(&search->matches, &match, sizeof match);
    *place = COUNT(search->matches, Match);
}

static void cover(Search *search, u32 slot, size_t at, size_t end) {
    if (!search->covers && !(search->covers = calloc(COUNT(search->index->entries, Entry), sizeof(Cover)))) {
        search->matches.failed = true;
        return;
    }
    Cover *known = search->covers + slot;
    if (known->newest_at < at) known->end = known->newest_end;
    known->newest_end = Py_MAX(known->newest_end, end), known->newest_at = at;
}

static inline bool is_covered(const Search *search, u32 slot, size_t at) {
    const Cover *known = search->covers ? search->covers + slot : NULL;
    return known && at + OPEN_END < (known->newest_at < at ? known->newest_end : known->end);
}

static void follow(Search *search, size_t at, const Posting *item, u32 orientation) {
    const Entry *entry = (Entry *)search->index->entries.bytes + item->slot;
    const u8 *turn = orientation & ROT13 ? ROTATED : LOWER;
    int64_t gram = search->index->gram, step = orientation & REVERSED ? -1 : 1;
    int64_t diagonal = (step < 0 ? item->offset + gram - 1 : item->offset) - step * (int64_t)at;
    u64 hash = (((u64)item->slot << 34) + (u64)diagonal * 4 + orientation) * 0x9E3779B97F4A7C15ull;
    Run *run = search->more_runs ? search->more_runs + hash / (UINT64_MAX / MANY_RUNS + 1) : search->runs + hash / (UINT64_MAX / RECENT + 1);
    if (run->end > at && run->slot == item->slot && run->orientation == orientation && run->diagonal == diagonal) return;
#define AGREES(i) ((u64)(diagonal + step * (i)) < entry->length && turn[search->symbols[i]] == entry->symbols[diagonal + step * (i)])
    int64_t first = at, end = at;
    while (end < (int64_t)search->length && AGREES(end)) end++;
    if (end - first < gram) return;
    while (first > 0 && AGREES(first - 1)) first--;
    *run = (Run){item->slot, orientation, diagonal, end};
    if (end - first < search->index->shortest) return;
    if (end - first >= LONG_RUN) cover(search, item->slot, at, end);
    u32 start = (u32)(step < 0 ? diagonal - (end - 1) : diagonal + first);
    record(search, (Share){item->slot, orientation, start, end - first}, offset_of(search, first), offset_of(search, end - 1) + 1);
    if (++search->reported == MANY_RUNS / 4) search->more_runs = calloc(MANY_RUNS, sizeof(Run));
}

static __attribute__((noinline)) void look_up(Search *search, size_t at, u32 tag) {
    const Index *index = search->index;
    for (u32 number = *bucket(index, tag); number; number = posting(index, number)->next)
        if (posting(index, number)->tag == tag && !is_covered(search, posting(index, number)->slot, at))
            for (u32 orientation = 0; orientation < 4; orientation++) follow(search, at, posting(index, number), orientation);
}

/* In batches, so that a large index's cache misses overlap. */
static INLINE void probe(Search *search, int gram, int step) {
    const Index *index = search->index;
    const u64 *filter = index->filter;
    int shift = 34 - index->bits;
    for (size_t from = 0; from + gram <= search->length; from += BATCH * step) {
        size_t count = Py_MIN(BATCH, (search->length - gram - from) / step + 1), passed = 0;
        u32 tags[BATCH], places[BATCH];
        _Pragma("GCC unroll 4")
        for (size_t i = 0; i < count; i++) {
            tags[i] = tag_of(search->paired + from + i * step, gram);
            __builtin_prefetch(filter + (tags[i] >> shift));
        }
        _Pragma("GCC unroll 4")
        for (size_t i = 0; i < count; i++) {
            u64 word = filter[tags[i] >> shift];
            if (RARELY(word >> (tags[i] & 63) & word >> (tags[i] >> 6 & 63) & 1) && word >> (tags[i] >> 12 & 63) & 1)
                __builtin_prefetch(bucket(index, tags[i])), places[passed++] = i;
        }
        for (size_t i = 0; i < passed; i++)
            if (*bucket(index, tags[places[i]])) __builtin_prefetch(posting(index, *bucket(index, tags[places[i]])));
        for (size_t i = 0; i < passed; i++) look_up(search, from + places[i] * step, tags[places[i]]);
    }
}

static WIDE void run_search(Search *search) {
    const u8 *restrict data = search->data, *restrict kept = search->index->kept;
    u8 *restrict symbols = search->symbols, *restrict paired = search->paired;
    size_t length = 0, size = search->size;
    for (size_t block = 0; block < size; block += BLOCK) {
        search->before[block / BLOCK] = length;
        _Pragma("GCC unroll 8")
        for (size_t i = block; i < Py_MIN(block + BLOCK, size); i++) symbols[length] = data[i], length += kept[data[i]];
    }
    /* Arithmetic in place of PAIRED, which lets the compiler use vector instructions. */
    for (size_t i = 0; i < length; i++) {
        u8 c = symbols[i] + ((u8)(symbols[i] - 'A') < 26 ? 32 : 0);
        paired[i] = c - ((u8)(c - 'n') < 13 ? 13 : 0);
    }
    memset(paired + length, 0, PADDING);
    search->length = length;
    if (search->index->gram == 7 && search->index->step == 2) probe(search, 7, 2);
    else probe(search, search->index->gram, search->index->step);
}

static PyObject *index_find(Index *self, PyObject *argument) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    if (!self->live || size < self->gram) return PyList_New(0);
    size_t table = (size / BLOCK + 1) * sizeof(size_t);
    u8 *memory = malloc(table + 2 * (size + PADDING));
    if (!memory) return PyErr_NoMemory();
    Search search = {.index = self, .data = (u8 *)data, .size = size, .before = (size_t *)memory,
                     .symbols = memory + table, .paired = memory + table + size + PADDING};
    PyThreadState *state = release_gil_for(size);
    if (state) PyThread_acquire_lock(self->lock, WAIT_LOCK);
    run_search(&search);
    if (state) PyThread_release_lock(self->lock);
    retake_gil(state);
    free(memory), free(search.covers), free(search.more_runs), free(search.places);
    PyObject *found = search.matches.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; found && i < COUNT(search.matches, Match); i++) {
        Match match = ((Match *)search.matches.bytes)[i];
        u8 before[CONTEXT];
        for (int at = 0; at < match.before.size; at++) before[at] = match.before.bytes[match.before.size - 1 - at];
        give(&found, Py_BuildValue("IIIIy#y#y#", match.share.slot, match.share.orientation, match.share.start,
                                   match.share.length, before, (Py_ssize_t)match.before.size, data + match.from,
                                   (Py_ssize_t)(match.to - match.from), match.after.bytes, (Py_ssize_t)match.after.size));
    }
    free(search.matches.bytes);
    return found;
}

static PyObject *index_add(Index *self, PyObject *arguments) {
    u32 slot;
    const u8 *value;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "Iy#", &slot, &value, &size)) return NULL;
    PyThread_acquire_lock(self->lock, WAIT_LOCK);
    bool added = add_entry(self, slot, value, size);
    PyThread_release_lock(self->lock);
    return added ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *index_remove(Index *self, PyObject *arguments) {
    u32 slot;
    if (!PyArg_ParseTuple(arguments, "I", &slot)) return NULL;
    PyThread_acquire_lock(self->lock, WAIT_LOCK);
    drop_entry(self, slot);
    PyThread_release_lock(self->lock);
    Py_RETURN_NONE;
}

static void index_dealloc(Index *self) {
    for (size_t i = 0; i < COUNT(self->entries, Entry); i++) free(((Entry *)self->entries.bytes)[i].symbols);
    free(self->entries.bytes), free(self->postings.bytes), free(self->buckets), free(self->filter);
    if (self->lock) PyThread_free_lock(self->lock);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *index_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"kept", "anchors", "gram", "stride", "shortest", NULL};
    const u8 *kept, *anchors;
    Py_ssize_t kept_size, anchors_size;
    int gram, stride, shortest;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "y#y#iii", names, &kept, &kept_size, &anchors, &anchors_size,
                                     &gram, &stride, &shortest))
        return NULL;
    if (gram < 1 || gram > PADDING || stride < 1) return PyErr_Format(PyExc_ValueError, "gram or stride out of range");
    Index *self = (Index *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    while (kept_size--) self->kept[kept[kept_size]] = 1;
    while (anchors_size--) self->anchor[anchors[anchors_size]] = 1;
    self->gram = gram, self->stride = stride, self->shortest = shortest;
    self->step = stride == 1 ? Py_MAX(1, shortest - gram + 1) : 1;
    if ((self->lock = PyThread_allocate_lock()) && rebuild(self, 10)) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static PyMethodDef methods[] = {
    {"add", (PyCFunction)index_add, METH_VARARGS, NULL},
    {"remove", (PyCFunction)index_remove, METH_VARARGS, NULL},
    {"find", (PyCFunction)index_find, METH_O, NULL},
    {0},
};

static PyTypeObject IndexType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "interlock.native.GramIndex",
    .tp_basicsize = sizeof(Index), .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = index_new,
    .tp_dealloc = (destructor)index_dealloc, .tp_methods = methods,
};

/* ---- With one earlier text ---- */

enum { MAX_GRAM = 12, BYTES_PER_STEP = 256, RULED_LINE = 4, FILTER_BITS = 6, WANTED_BITS = 15 };

static bool IS_BLANK[256], IS_RULE[256];

static PyObject *squeeze(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *data;
    Py_ssize_t size, kept = 0, ruled = 0;
    if (PyBytes_AsStringAndSize(argument, &data, &size) < 0) return NULL;
    u8 *out = malloc(size + 1);
    if (!out) return PyErr_NoMemory();
    bool after_blank = true;
    for (Py_ssize_t at = 0; at < size; at++) {
        u8 c = data[at];
        if (RARELY(ruled >= RULED_LINE) && !IS_RULE[c]) kept -= ruled, out[kept++] = '-';
        ruled = (ruled + 1) & -(Py_ssize_t)IS_RULE[c];
        out[kept] = IS_BLANK[c] ? ' ' : c;
        kept += !(IS_BLANK[c] & after_blank), after_blank = IS_BLANK[c];
    }
    if (ruled >= RULED_LINE) kept -= ruled, out[kept++] = '-';
    PyObject *squeezed = bytes_of((Slice){out, kept - (kept && after_blank)});
    free(out);
    return squeezed;
}

typedef struct { Py_ssize_t start, end, at; } SharedRun;

typedef struct {
    Slice text, earlier;
    Py_ssize_t shortest, gram, stride, work_left;
    int bits;
    u32 *buckets, *next; /* starts in the text, counted from 1; 0 ends a chain */
    u32 *last_end;       /* by start: most repeats of a run are dropped here, without the GIL */
    u64 *filter;
    List runs;
} Comparison;

static INLINE u64 hash_of(const u8 *at, int gram) {
    u64 word = 0;
    if (gram >= 8) word = load64(at) ^ load64(at + gram - 8) * 31;
    else for (int i = 0; i < gram; i++) word = word << 8 | at[i];
    return word * 0x9E3779B97F4A7C15ull;
}

static __attribute__((noinline)) void follow_chain(Comparison *search, Py_ssize_t at, u32 link) {
    Slice text = search->text, earlier = search->earlier;
    for (; link; link = search->next[link - 1]) {
        Py_ssize_t start = link - 1, before = 0, room = Py_MIN(search->stride, Py_MIN(start, at));
        if (shared_head((Slice){text.bytes + start, search->gram}, inner(earlier, at, 0)) < search->gram) continue;
        while (before < room && text.bytes[start - before - 1] == earlier.bytes[at - before - 1]) before++;
        Py_ssize_t after = before == search->stride ? 0 : shared_head(inner(text, start, 0), inner(earlier, at, 0));
        if ((search->work_left -= 1 + (before + after) / BYTES_PER_STEP) < 0) return;
        if (before + after < search->shortest || search->last_end[start - before] == start + after) continue;
        search->last_end[start - before] = start + after;
        append(&search->runs, &(SharedRun){start - before, start + after, at - before}, sizeof(SharedRun));
    }
}

static INLINE void find_runs(Comparison *search, int gram) {
    int shift = 64 - search->bits - FILTER_BITS;
    u64 *filter = search->filter;
    const u8 *earlier = search->earlier.bytes;
    Py_ssize_t last = search->earlier.size - gram, stride = search->stride;
    /* Indexing costs most. Against little earlier text, a gram that is sure not to be in it is left out. */
    u8 wanted[1 << WANTED_BITS];
    bool choosy = last < search->text.size && search->text.size > (Py_ssize_t)sizeof wanted / 4;
    if (choosy) memset(wanted, 0, sizeof wanted);
    for (Py_ssize_t at = 0; choosy && at <= last; at += stride) wanted[hash_of(earlier + at, gram) >> (64 - WANTED_BITS)] = 1;
    for (Py_ssize_t start = search->text.size - gram; start >= 0; start--) {
        u64 hash = hash_of(search->text.bytes + start, gram), bit = hash >> shift;
        if (choosy && !wanted[hash >> (64 - WANTED_BITS)]) continue;
        filter[bit / 64] |= 1ull << bit % 64;
        search->next[start] = search->buckets[bit / 64], search->buckets[bit / 64] = start + 1;
    }
    for (Py_ssize_t at = 0; at <= last; at += stride) {
        u64 bit = hash_of(earlier + at, gram) >> shift;
        if (!RARELY(filter[bit / 64] >> bit % 64 & 1)) continue;
        follow_chain(search, at, search->buckets[bit / 64]);
        if (search->work_left < 0) return;
    }
}

static WIDE bool compare(Comparison *search) {
    size_t size = search->text.size;
    for (search->bits = 8; (size_t)1 << search->bits < 2 * Py_MIN(size, (size_t)search->earlier.size);) search->bits++;
    size_t count = (size_t)1 << search->bits;
    if (!(search->filter = calloc(count * (sizeof(u64) + sizeof(u32)) + 2 * size * sizeof(u32), 1))) return false;
    search->buckets = (u32 *)(search->filter + count), search->next = search->buckets + count, search->last_end = search->next + size;
    if (search->gram == MAX_GRAM) find_runs(search, MAX_GRAM);
    else find_runs(search, search->gram);
    free(search->filter);
    return !search->runs.failed;
}

static PyObject *as_dict(const List *list) {
    PyObject *runs = PyDict_New();
    for (size_t i = 0; runs && i < COUNT(*list, SharedRun); i++) {
        SharedRun run = ((SharedRun *)list->bytes)[i];
        PyObject *span = Py_BuildValue("nn", run.start, run.end), *at = PyLong_FromSsize_t(run.at);
        if (!span || !at || !PyDict_SetDefault(runs, span, at)) Py_CLEAR(runs);
        Py_XDECREF(span);
        Py_XDECREF(at);
    }
    return runs;
}

static PyObject *shared_runs(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Comparison search = {0};
    Py_buffer earlier;
    if (!PyArg_ParseTuple(arguments, "y#y*nn", &search.text.bytes, &search.text.size, &earlier, &search.shortest, &search.work_left))
        return NULL;
    search.earlier = (Slice){earlier.buf, earlier.len};
    bool sound = search.shortest > 0 && search.text.size < INT32_MAX && search.work_left >= 0;
    if (!sound) PyErr_SetString(PyExc_ValueError, "a length or the cap is out of range");
    if (sound && earlier.len >= search.shortest) {
        search.gram = Py_MIN(Py_MIN(search.shortest, MAX_GRAM), Py_MAX(7, search.shortest * 3 / 4));
        search.stride = search.shortest - search.gram + 1;
        PyThreadState *state = release_gil_for(search.text.size + earlier.len);
        sound = compare(&search);
        retake_gil(state);
        if (!sound) PyErr_NoMemory();
    }
    PyObject *result = sound ? Py_BuildValue("NO", as_dict(&search.runs), search.work_left < 0 ? Py_True : Py_False) : NULL;
    free(search.runs.bytes);
    PyBuffer_Release(&earlier);
    return result;
}

static PyMethodDef functions[] = {
    FUNCTION(squeeze, METH_O),
    FUNCTION(shared_runs, METH_VARARGS),
    {0},
};

bool add_search(PyObject *module) {
    for (int c = 0; c < 256; c++) {
        u8 lower = LOWER[c] = c >= 'A' && c <= 'Z' ? c + 32 : c;
        ROTATED[c] = lower >= 'a' && lower <= 'z' ? 'a' + (lower - 'a' + 13) % 26 : lower;
        PAIRED[c] = Py_MIN(lower, ROTATED[c]);
    }
    for (int c = 1; c < 256; c++) IS_BLANK[c] = strchr(" \t\n\v\f\r", c), IS_RULE[c] = strchr("-=_*#~.+", c);
    return !PyModule_AddFunctions(module, functions) && !PyModule_AddType(module, &IndexType);
}
