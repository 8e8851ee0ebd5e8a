// The records that the page holds, as batches.py sends them.

const NOTHING = [];

/** A batch's evidence, unpacked only while one of its trips is being opened. */
async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

export async function evidenceOf(trip) {
  return (await unpack(trip.batch.evidence))[trip.index];
}

export class Log {
  /** Each by its number, oldest first. */
  trips = new Map();
  others = new Map();
  state = null;

  add({ texts, rows, evidence }) {
    const batch = { evidence, lowered: texts.map((text) => text.toLowerCase()) };
    const named = (places) => (places?.length ? places.map((place) => texts[place]) : NOTHING);
    rows.forEach(([number, seq, time, own, terms, touched, sent], index) => {
      const [type, session, route, summary, verdict, action, result] = named(own);
      const [paths, hosts, programs] = [0, 1, 2].map((kind) => named(touched?.[kind]));
      (verdict ? this.trips : this.others).set(number, {
        number,
        seq,
        time,
        type,
        session,
        route,
        summary,
        verdict,
        action,
        result,
        sent,
        isCall: Boolean(touched),
        paths,
        hosts,
        programs,
        batch,
        index,
        searched: own.concat(terms, ...(touched ?? NOTHING)),
      });
    });
  }

  /** Let go of what the server has let go of. */
  update(state) {
    this.state = state;
    for (const [lane, [dropped, upTo]] of Object.entries(state.dropped)) {
      if (!dropped) continue;
      for (const number of this[lane].keys()) if (number <= upTo) this[lane].delete(number);
    }
  }

  get reading() {
    return this.state?.reading ?? true;
  }

  get size() {
    return this.trips.size + this.others.size;
  }

  /** Both lanes, newest first. */
  all() {
    return [...this.trips.values(), ...this.others.values()].sort((a, b) => b.number - a.number);
  }
}

export function searchWords(search) {
  return search.toLowerCase().split(/\s+/).filter(Boolean);
}

/** A test for the rows that the filters let through. */
export function matcher({ session, verdict, action, result, search }) {
  const words = searchWords(search ?? "");
  return (row) =>
    (!session || row.session === session) &&
    (!verdict || row.verdict === verdict) &&
    (!action || row.action === action) &&
    (!result || row.result === result) &&
    words.every((word) => row.searched.some((place) => row.batch.lowered[place].includes(word)));
}
