import * as z from 'zod';
import { portable } from '../../api/portable-schema.ts';
import { linkRequestSchema } from '../../core/model/spec.ts';
import { strictObject } from '../../core/model/strict-object.ts';
import { EXTENSION, SPELLINGS } from './spellings.ts';

export const linksFileSchema = strictObject({
  $schema: z.string().optional(),
  links: z.array(linkRequestSchema, 'must be a list of links; write `links: []` for none'),
});

/** For editors. It is made from the schema that `apply` checks a file with. */
export function linksJsonSchema(): object {
  const schema = z.toJSONSchema(linksFileSchema, { target: 'draft-7', io: 'input' });
  const widen = (field: string, value: unknown): unknown => {
    const form = SPELLINGS.get(field)?.form;
    return form ? { anyOf: [value, form] } : value;
  };
  return {
    title: 'A links file for `replorch apply`',
    ...JSON.parse(JSON.stringify(portable(schema)), widen),
    patternProperties: { [EXTENSION.source]: {} },
  };
}
