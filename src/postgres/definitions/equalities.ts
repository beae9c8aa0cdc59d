import { type Definition, underSearchPath } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
import { literal } from '../../core/sql/quote.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';

/** These compare by whichever `=` the search_path finds, and have no way to name its schema. The last is CASE with an operand. */
const IMPLIES_EQUALITY = /IS DISTINCT FROM|NULLIF\(|USING \(|CASE (?!WHEN)/;

/**
 * Under the pinned search_path such a definition would compare `citext` as `text`, and could not be made on `ltree`. So it is made
 * with the `schemas` of its operators on the path. They also count in its version, so that a copy which found others differs.
 */
export function findEqualitiesIn(definition: Definition, schemas: readonly string[]): void {
  const text = definition.create.join(' ');
  if (!IMPLIES_EQUALITY.test(text)) return;
  definition.searchPath = [refuseOverloads(schemas, text), `set search_path = pg_catalog, ${schemas.join(', ')}, pg_temp`];
  definition.version = digest([definition.version, schemas]);
  definition.create = underSearchPath(definition, definition.create);
  definition.alter &&= underSearchPath(definition, definition.alter);
}

/**
 * Whoever may create in one of those schemas could have an overload chosen in place of the built-in function or operator that
 * the definition means. An extension's are trusted, and so is an operator that a type's owner has made for that type.
 */
function refuseOverloads(schemas: readonly string[], text: string): string {
  const list = (values: Iterable<string>): string => `array[${[...new Set(values)].map(literal)}]`;
  const called = list([...text.matchAll(/(?<![.\w])(\w+)"?\(/g)].map(([, name = '']) => name));
  const candidates = `select tableoid, oid, pronamespace as namespace from pg_proc where proname = any(${called}::name[])
      and proname in (select proname from pg_proc where oid < ${FIRST_USER_OID})
    union all select tableoid, oid, oprnamespace from pg_operator o where oprname in (select oprname from pg_operator where oid < ${FIRST_USER_OID})
      and not exists(select from pg_type where oid in (oprleft, oprright) and oid >= ${FIRST_USER_OID} and typowner = oprowner)`;
  const body = `declare overload text := (select min(pg_describe_object(tableoid, oid, 0)) from (${candidates}) found
    where namespace = any(${list(schemas)}::regnamespace[]) and not exists(select from pg_depend where classid = found.tableoid and objid = found.oid and deptype = 'e'));
  begin if overload is not null then raise 'the % could be taken for a built-in one, so move it to another schema', overload; end if; end`;
  return `do ${literal(body.replace(/\n\s+/g, ' '))}`;
}
