/* glance.py for base85, whose symbols say little one at a time. So every group is decoded, in all the
 * alphabets at once: one to each lane of a vector, which the compiler lowers to what the processor has. */
enum { VECTOR_LANES = 8, SPAN85 = 10, HISTORY_BITS = 32, FRESH_BITS = HISTORY_BITS - SPAN85, NO_SYMBOL = 128 };

typedef u32 Lanes __attribute__((vector_size(4 * VECTOR_LANES), aligned(1)));
typedef int8_t LaneBytes __attribute__((vector_size(4 * VECTOR_LANES)));
typedef struct { int count, numbers[VECTOR_LANES]; Lanes values[128]; } Glance85;

static void add_lane(Glance85 *glance, const Alphabet *alphabets, int number) {
    if (glance->count == VECTOR_LANES) return;
    for (int c = 0; c < 128; c++) {
        u8 value = alphabets[number].values[c];
        glance->values[c][glance->count] = is_symbol(value) ? value & ~TELLING : NO_SYMBOL;
    }
    glance->numbers[glance->count++] = number;
}

/* All ones in each lane whose four bytes could be text. Control bytes are weeded out later. */
#define MAY_BE_TEXT(total) ((Lanes)((Lanes)(((LaneBytes)(total) > 31) | ((LaneBytes)((total) & 0xF0F0F0F0) == 0)) == ~0u))

/* `symbols` has PAD bytes that are no symbols before it, and HISTORY_BITS after. */
static WIDE void glance_over_base85(Work *work, const Glance85 *glance, const Alphabet *alphabets, const u8 *symbols, size_t size) {
    ptrdiff_t covered[2 * VECTOR_LANES][8] = {{0}};
    /* Bit k of a history: the group, or the symbol, that ended k places ago was good. */
    Lanes forward = {0}, backward = {0}, sound = {0}, a = {0}, b = {0}, c = {0}, d = {0};
    for (size_t block = 0; block < size; block += FRESH_BITS) {
        _Pragma("GCC unroll 2")
        for (int i = 0; i < FRESH_BITS; i++) {
            Lanes e = glance->values[symbols[block + i] & 127], middle = c * (85 * 85);
            Lanes ahead = (a * 85 + b) * (85 * 85 * 85) + middle + (d * 85 + e);
            Lanes behind = (e * 85 + d) * (85 * 85 * 85) + middle + (b * 85 + a);
            forward += forward - MAY_BE_TEXT(ahead), backward += backward - MAY_BE_TEXT(behind);
            sound += sound - (Lanes)(e != NO_SYMBOL);
            a = b, b = c, c = d, d = e;
        }
        Lanes whole = sound & sound >> 1;
        whole &= whole >> 2, whole &= whole >> 4, whole &= whole >> 2, whole &= (1u << FRESH_BITS) - 1;
        Lanes fitting[2] = {whole & forward & forward >> 5, whole & backward & backward >> 5}, either = fitting[0] | fitting[1];
        u32 any = 0;
        for (int lane = 0; lane < VECTOR_LANES; lane++) any |= either[lane];
        for (int lane = 0; any && lane < 2 * glance->count; lane++)
            for (u32 bits = fitting[lane % 2][lane / 2], ago; bits; bits ^= 1u << ago) {
                int number = glance->numbers[lane / 2];
                ago = 31 - __builtin_clz(bits);
                try_line(work, alphabets + number, 2 * number + lane % 2, symbols, block + FRESH_BITS - 1 - ago, covered[lane], 85, 5, 4);
            }
    }
}
