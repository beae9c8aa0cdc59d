// YAML as a tree that knows where each value is written, so that a mistake can be told with its line.
import {
  type AliasEvent,
  CORE_SCHEMA,
  EVENT_ID,
  type Event,
  getScalarValue,
  type MappingEvent,
  NOT_RESOLVED,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  type SequenceEvent,
  YAMLException,
} from 'js-yaml';

/** With every alias written out. It is room for a large fleet, and keeps aliases of aliases from filling the memory. */
const MOST_VALUES = 2_000_000;
/** A long text counts as one value for each so many characters, since checking it takes as long. */
const CHARACTERS_PER_VALUE = 32;
const MOST_DEPTH = 50;

interface Scalar {
  kind: 'scalar';
  offset: number;
  value: unknown;
  /** Before YAML guessed its type. */
  written: string;
}

interface List {
  kind: 'list';
  offset: number;
  items: Node[];
}

export interface Fields {
  kind: 'fields';
  offset: number;
  /** Its own, and those that `<<` brings in. The offset is that of the field's name. */
  fields: Map<string, { offset: number; node: Node }>;
}

/** An alias is the very node that its anchor names. */
export type Node = Scalar | List | Fields;

export interface Mistake {
  offset: number;
  message: string;
}

export class NotYaml extends Error implements Mistake {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

/** Gives nothing for a file with no content, and throws `NotYaml` at the first mistake in its form. */
export function readTree(text: string): Node | undefined {
  try {
    return new TreeReader(text, parseEvents(text, { maxDepth: MOST_DEPTH })).document();
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // Its full message would quote the file, and the wrong file may hold secrets.
    throw new NotYaml(error.mark?.position ?? 0, error.reason);
  }
}

/** What is no plain word may be the content of another kind of file, which is not to be quoted. */
function describeField(name: string): string {
  return /^[\w$-]{1,63}$/.test(name) ? `the field ${name}` : 'this field';
}

class TreeReader {
  readonly #text: string;
  readonly #events: readonly Event[];
  readonly #anchors = new Map<string, { node: Node; values: number; depth: number }>();
  #next = 0;
  #values = 0;
  /** Of the last value that was written. An empty one has no place of its own. */
  #offset = 0;
  /** How far down the node that is being read reaches, with its aliases. */
  #deepest = 0;

  constructor(text: string, events: readonly Event[]) {
    this.#text = text;
    this.#events = events;
  }

  document(): Node | undefined {
    if (this.#events.length === 0) return undefined;
    this.#next++;
    const root = this.#node(0);
    if (this.#next + 1 === this.#events.length) return root;
    const marker = this.#text.indexOf('\n---', this.#offset) + 1;
    throw new NotYaml(marker || this.#offset, 'a second document starts here; put every link in one list');
  }

  #node(depth: number): Node {
    const event = this.#events[this.#next++];
    if (!event || event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP)
      throw new NotYaml(this.#offset, 'a value is missing');
    if (event.type === EVENT_ID.ALIAS) return this.#alias(event, depth);
    const [valuesBefore, deepestBefore] = [this.#values, this.#deepest];
    this.#deepest = depth;
    const node = event.type === EVENT_ID.SCALAR ? this.#scalar(event) : this.#collection(event, depth);
    if (event.anchorStart >= 0)
      this.#anchors.set(this.#anchorOf(event), { node, values: this.#values - valuesBefore, depth: this.#deepest - depth });
    this.#deepest = Math.max(deepestBefore, this.#deepest);
    return node;
  }

  #alias(event: AliasEvent, depth: number): Node {
    this.#offset = event.anchorStart;
    const anchor = this.#anchors.get(this.#anchorOf(event));
    if (!anchor) throw new NotYaml(this.#offset, `*${this.#anchorOf(event)} names no anchor that is complete above it`);
    this.#count(anchor.values);
    this.#deepest = Math.max(this.#deepest, depth + anchor.depth);
    if (this.#deepest > MOST_DEPTH) throw new NotYaml(this.#offset, `this alias nests values more than ${MOST_DEPTH} deep`);
    return anchor.node;
  }

  #scalar(event: ScalarEvent): Scalar {
    this.#offset = Math.max(this.#offset, event.valueStart);
    const written = getScalarValue(this.#text, event);
    this.#count(1 + Math.floor(written.length / CHARACTERS_PER_VALUE));
    return { kind: 'scalar', offset: this.#offset, written, value: this.#typed(event, written) };
  }

  #typed(event: ScalarEvent, written: string): unknown {
    const tag = this.#tagOf(event);
    if (!tag) return event.style === SCALAR_STYLE.PLAIN ? CORE_SCHEMA.resolveImplicitScalarTag(written).value : written;
    const name = tag.replace(/^!!/, 'tag:yaml.org,2002:');
    const type = CORE_SCHEMA.lookupScalarTag(name);
    const value: unknown = type ? type.resolve(written, true, name) : NOT_RESOLVED;
    if (value === NOT_RESOLVED) throw new NotYaml(event.tagStart, `the tag ${tag} cannot be used here`);
    return value;
  }

  #collection(event: SequenceEvent | MappingEvent, depth: number): List | Fields {
    this.#offset = event.start;
    this.#count(1);
    const tag = this.#tagOf(event);
    if (!['', '!!map', '!!seq'].includes(tag)) throw new NotYaml(event.tagStart, `the tag ${tag} cannot be used here`);
    if (event.type === EVENT_ID.MAPPING) return { kind: 'fields', offset: event.start, fields: this.#fields(depth + 1) };
    const items: Node[] = [];
    while (!this.#takeEnd()) items.push(this.#node(depth + 1));
    return { kind: 'list', offset: event.start, items };
  }

  #fields(depth: number): Fields['fields'] {
    const fields: Fields['fields'] = new Map();
    const merged: Node[][] = [];
    while (!this.#takeEnd()) {
      const key = this.#node(depth);
      if (key.kind !== 'scalar') throw new NotYaml(key.offset, "a field's name must be text; quote a value that starts with {");
      if (fields.has(key.written)) throw new NotYaml(key.offset, `${describeField(key.written)} is given twice`);
      const node = this.#node(depth);
      if (key.written === '<<') merged.push(node.kind === 'list' ? node.items : [node]);
      else fields.set(key.written, { offset: key.offset, node });
    }
    // A field of its own wins, and then the first that is merged.
    for (const source of merged.flat()) {
      if (source.kind !== 'fields') throw new NotYaml(source.offset, '<< takes fields, or an alias of some, such as *defaults');
      for (const [name, field] of source.fields) if (!fields.has(name)) fields.set(name, field);
    }
    return fields;
  }

  #takeEnd(): boolean {
    const isEnd = this.#events[this.#next]?.type === EVENT_ID.POP;
    if (isEnd) this.#next++;
    return isEnd;
  }

  #count(values: number): void {
    this.#values += values;
    if (this.#values <= MOST_VALUES) return;
    const most = MOST_VALUES.toLocaleString('en');
    throw new NotYaml(this.#offset, `the file has over ${most} names and values by here, with what aliases stand for; split it`);
  }

  #anchorOf({ anchorStart, anchorEnd }: Pick<AliasEvent, 'anchorStart' | 'anchorEnd'>): string {
    return this.#text.slice(anchorStart, anchorEnd);
  }

  #tagOf({ tagStart, tagEnd }: Pick<ScalarEvent, 'tagStart' | 'tagEnd'>): string {
    return tagStart < 0 ? '' : this.#text.slice(tagStart, tagEnd);
  }
}
