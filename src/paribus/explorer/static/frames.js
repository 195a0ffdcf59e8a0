// Reading what the server sends of the people: a header, and then arrays with a value for each frame and person.

export class Frames {
  #arrays = {};

  constructor(buffer) {
    const length = new DataView(buffer).getUint32(0, true);
    const { arrays, ...header } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
    Object.assign(this, header);
    let at = 4 + length;
    for (const { name, length, bytes } of arrays) {
      (this.#arrays[name] ??= []).push(new (bytes === 4 ? Float32Array : Uint8Array)(buffer, at, length));
      at += length * bytes;
    }
    this.order = shuffled(this.ids.length);
  }

  // One array serves both worlds if they are alike, and one frame serves all if it never changes.
  at(name, which, frame, rows = this.ids.length) {
    const array = this.#arrays[name][which] ?? this.#arrays[name][0];
    return array.length > rows ? array.subarray(frame * rows, (frame + 1) * rows) : array;
  }

  // The places under the people, if there are any.
  placesAt(world, frame) {
    if (!this.places) return null;
    const [across, up, codes] = ["placeAcross", "placeUp", "placeCodes"].map((name) => this.at(name, world, frame, this.places.count));
    return { ...this.places, across, up, codes };
  }
}

// The order in which people are drawn, in both worlds and at every step. As it owes nothing to their states,
// those on top of a crowd are a fair sample of it.
function shuffled(count) {
  const order = Uint32Array.from({ length: count }, (_, i) => i);
  let state = 1;
  for (let i = count - 1; i > 0; i--) {
    state = (state * 48271) % 2147483647;
    const j = state % (i + 1);
    [order[i], order[j]] = [order[j], order[i]];
  }
  return order;
}
