// What an action can do. The gate decides by the code and the origin. The text is only for the person who is asked.

/** Something on the subscriber is gone afterwards, or is no longer what it was. */
export type LossCode = 'deletes-rows' | 'overwrites-rows' | 'drops-column' | 'converts-column' | 'drops-object' | 'takes-over';

/** `source`: it was copied from the source, which is known to have let it go. `subscriber`: it may exist nowhere else. */
export type Origin = 'source' | 'subscriber';

export type Hazard =
  | { code: LossCode; origin: Origin; text: string }
  | {
      code: 'publishes-excluded-column' | 'runs-source-sql' | 'rewrites-table' | 'side-effect';
      origin?: undefined;
      text: string;
    };

export const loss = (code: LossCode, origin: Origin, text: string): Hazard => ({ code, origin, text });

/** Worth knowing before an approval, but nothing is lost or let out by it. */
export const sideEffect = (text: string): Hazard => ({ code: 'side-effect', text });
