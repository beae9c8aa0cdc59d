import { Option } from 'commander';

/** For a command that passes its options to `resolveLogins`. */
export function iamOption(): Option {
  return new Option('--iam', "log in with RDS's IAM authentication, by this process's AWS credentials").conflicts(
    'passwordStdin',
  );
}
