export type { Secret } from '../core/model/credential.ts';
export type { Finding } from '../core/model/finding.ts';
export type { LinkSpec } from '../core/model/spec.ts';
export type { CredentialStore, StoredSecret } from '../supervisor/ports/credential-store.ts';
export type { Detector, SickLink } from '../supervisor/ports/detector.ts';
export type { Logger } from '../supervisor/ports/monitor.ts';
export type { Plugin, PluginContext, PluginFactory } from './load.ts';
