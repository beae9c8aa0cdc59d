import { once } from 'node:events';
import { createServer } from 'node:net';

/** RDS hands an IAM token in clear text to a checker of its own. PostgreSQL hands that of by_iam to this, which speaks LDAP's bind. */
export async function startTokenChecker() {
  const ldap = createServer((socket) => {
    socket.on('error', () => {});
    socket.once('data', (bind) => {
      checker.tokens.push(/127\.0\.0\.1:\d+\/\?.*/.exec(bind.toString('latin1'))?.[0]);
      socket.write(Buffer.from(`300c02010161070a01${checker.accepts ? '00' : '31'}04000400`, 'hex'));
    });
  });
  await once(ldap.listen(0, '127.0.0.1'), 'listening');
  const hbaLine = `host all by_iam all ldap ldapserver=127.0.0.1 ldapport=${ldap.address().port} ldapprefix="cn="`;
  const checker = { tokens: [], accepts: true, hbaLine, close: () => ldap.close() };
  return checker;
}
