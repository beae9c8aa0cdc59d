import { Option } from 'commander';

/** For a command that passes its options to `resolveLogins`. */
export function iamOption(): Option {
  return new Option('--iam', "log in with RDS's IAM authentication, unless the URL or ~/.pgpass has a password").conflicts(
    'passwordStdin',
  );
}
