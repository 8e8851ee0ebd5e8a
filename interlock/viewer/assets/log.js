// The records that the page holds, as reader.py sends them.

const NOTHING = [];

/** A batch's evidence and the list of secrets stay packed until they are looked at. */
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
  #byId = new Map();
  #secrets = { packed: "", unpacking: "", list: null };

  /** `changed` is called when something that was being unpacked is ready. */
  constructor(changed) {
    this.changed = changed;
  }

  add({ texts, rows, evidence }) {
    const batch = { evidence, lowered: texts.map((text) => text.toLowerCase()) };
    const named = (places) => (places?.length ? places.map((place) => texts[place]) : NOTHING);
    rows.forEach(([number, seq, time, own, terms, touched, sent, unlisted, id], index) => {
      const [type, session, route, summary, caller, conversation, scope, verdict, action, result] = named(own);
      const [paths, hosts, programs] = [0, 1, 2].map((kind) => named(touched?.[kind]));
      // A record that stands in the log twice is told apart by its line.
      if (id && (this.#byId.get(id) ?? number) === number) this.#byId.set(id, number);
      (verdict ? this.trips : this.others).set(number, {
        number,
        id: this.#byId.get(id) === number ? id : String(number),
        caller,
        conversation,
        scope,
        unlisted,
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

  /** By its id, or by its line in the log. */
  trip(name) {
    return this.trips.get(this.#byId.get(name) ?? Number(name));
  }

  setSecrets(packed) {
    this.#secrets.packed = packed;
  }

  /** The latest list that has been unpacked, or null. */
  secrets() {
    const held = this.#secrets;
    const { packed } = held;
    if (packed !== held.unpacking) {
      held.unpacking = packed;
      unpack(packed).then((list) => {
        if (packed !== held.unpacking) return;
        held.list = list;
        this.changed();
      });
    }
    return held.list;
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
