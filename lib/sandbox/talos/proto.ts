// The part of Talos's and COSI's gRPC that the guests serve. Only field numbers and method paths reach the wire.
import type { MethodDefinition } from '@grpc/grpc-js';
import { fromJSON, type MessageTypeDefinition } from '@grpc/proto-loader';

/** Each field is `NUMBER name TYPE`. No type means string; `TYPE[]` is repeated and `map` has strings on both sides. */
const MESSAGES: Record<string, string> = {
  Empty: '',
  Time: '1 seconds int64, 2 nanos int32',
  Status: '1 code int32, 2 message',
  Metadata: '1 hostname, 2 error, 3 status Status',
  Done: '1 metadata Metadata',
  Data: '1 metadata Metadata, 2 bytes bytes',
  Started: '1 metadata Metadata, 2 actorId',

  Version: '1 metadata Metadata, 2 version Build, 3 platform Platform, 4 features Features',
  Build: '1 tag, 2 sha, 3 built, 4 goVersion, 5 os, 6 arch',
  Platform: '1 name, 2 mode',
  Features: '1 rbac bool',
  ApplyRequest: '1 data bytes, 4 mode int32, 5 dryRun bool, 6 tryModeTimeout Time',
  Applied: '1 metadata Metadata, 2 warnings string[], 3 mode int32, 4 modeDetails',
  BootstrapRequest: '1 recoverEtcd bool, 2 recoverSkipHashCheck bool',
  Services: '1 metadata Metadata, 2 services Service[]',
  Service: '1 id, 2 state, 3 events ServiceEvents, 4 health ServiceHealth',
  ServiceEvents: '1 events ServiceEvent[]',
  ServiceEvent: '1 msg, 2 state, 3 ts Time',
  ServiceHealth: '1 unknown bool, 2 healthy bool, 3 lastMessage, 4 lastChange Time',

  Members: '1 metadata Metadata, 3 members Member[]',
  Member: '2 id uint64, 3 hostname, 4 peerUrls string[], 5 clientUrls string[], 6 isLearner bool',
  EtcdState: '1 metadata Metadata, 2 memberStatus MemberStatus',
  MemberStatus: `1 protocolVersion, 2 dbSize int64, 3 dbSizeInUse int64, 4 leader uint64, 5 raftIndex uint64,
    6 raftTerm uint64, 7 raftAppliedIndex uint64, 8 errors string[], 9 isLearner bool, 10 memberId uint64,
    11 storageVersion`,
  RemoveMemberRequest: '1 memberId uint64',
  NewLeader: '1 metadata Metadata, 2 member',
  KeyValue: '1 key bytes, 2 createRevision int64, 3 modRevision int64, 4 version int64, 5 value bytes',

  PathRequest: '1 path',
  FileInfo: '1 metadata Metadata, 2 name, 6 isDir bool, 9 relativeName',
  UpgradeRequest: '1 image, 2 preserve bool, 3 stage bool, 4 force bool, 5 rebootMode int32',
  PullRequest: '3 image',
  Named: '1 name',
  InstallRequest: '2 source Named',
  Installing: '1 progress InstallProgress',
  InstallProgress: '1 message, 2 exitCode int32',
  RebootRequest: '1 mode int32',
  EventsRequest: '1 tailEvents int32',
  SequenceEvent: '1 sequence, 3 error Status',
  Upgrading: '1 metadata Metadata, 2 ack, 3 actorId',
  ResetRequest: '1 graceful bool, 2 reboot bool, 3 partitions Partition[], 4 userDisks string[], 5 mode int32',
  Partition: '1 label, 2 wipe bool',
  ShutdownRequest: '1 force bool',
  Event: '1 metadata Metadata, 2 data Packed, 3 id, 4 actorId',
  Packed: '1 typeUrl, 2 value bytes',
  TaskEvent: '1 task, 2 action int32',
  MachineStatusEvent: '1 stage int32, 2 status Readiness',
  Readiness: '1 ready bool',
  HealthRequest: '1 waitTimeout Time, 2 clusterInfo ClusterInfo',
  ClusterInfo: '1 controlPlaneNodes string[], 2 workerNodes string[], 3 forceEndpoint',
  Progress: '1 metadata Metadata, 2 message',

  ResourceRequest: '1 namespace, 2 type, 3 id',
  Found: '1 resource Resource',
  ResourceEvents: '1 events ResourceEvent[]',
  ResourceEvent: '1 resource Resource, 2 type int32',
  ConfigSpec: '1 text',
  Resource: '1 metadata ResourceMetadata, 2 spec Spec',
  ResourceMetadata:
    '1 namespace, 2 type, 3 id, 4 version, 5 owner, 6 phase, 7 created Time, 8 updated Time, 11 annotations map',
  Spec: '1 protoSpec bytes, 2 yamlSpec',
  Definition:
    '1 resourceType, 2 displayType, 3 defaultNamespace, 4 aliases string[], 5 allAliases string[], 6 columns Column[]',
  Column: '1 name, 2 jsonPath',
};

/** `Request -> Reply`. A reply of `TYPE[]` is the wrapper that holds one message for each node. */
const SERVICES: Record<string, Record<string, string>> = {
  'machine.MachineService': {
    Version: 'Empty -> Version[]',
    ApplyConfiguration: 'ApplyRequest -> Applied[]',
    Bootstrap: 'BootstrapRequest -> Done[]',
    ServiceList: 'Empty -> Services[]',
    EtcdMemberList: 'Empty -> Members[]',
    EtcdStatus: 'Empty -> EtcdState[]',
    EtcdRemoveMemberByID: 'RemoveMemberRequest -> Done[]',
    EtcdLeaveCluster: 'Empty -> Done[]',
    EtcdForfeitLeadership: 'Empty -> NewLeader[]',
    EtcdSnapshot: 'Empty -> stream Data',
    EtcdRecover: 'stream Data -> Done[]',
    Kubeconfig: 'Empty -> stream Data',
    List: 'PathRequest -> stream FileInfo',
    Read: 'PathRequest -> stream Data',
    Upgrade: 'UpgradeRequest -> Upgrading[]',
    Reset: 'ResetRequest -> Started[]',
    Reboot: 'RebootRequest -> Started[]',
    Shutdown: 'ShutdownRequest -> Started[]',
    Events: 'EventsRequest -> stream Event',
  },
  'machine.ImageService': { Pull: 'PullRequest -> stream Named' },
  'machine.LifecycleService': { Upgrade: 'InstallRequest -> stream Installing' },
  'cluster.ClusterService': { HealthCheck: 'HealthRequest -> stream Progress' },
  'cosi.resource.State': {
    List: 'ResourceRequest -> stream Found',
    Get: 'ResourceRequest -> Found',
    Watch: 'ResourceRequest -> stream ResourceEvents',
  },
};

function messageType(fields: string) {
  const entries = (fields.match(/[^,]+/g) ?? []).map((field) => {
    const [id, name, type = 'string'] = field.trim().split(' ');
    if (type === 'map') return [name, { id: Number(id), keyType: 'string', type: 'string' }];
    return [name, { id: Number(id), type: type.replace('[]', ''), ...(type.endsWith('[]') && { rule: 'repeated' }) }];
  });
  return { fields: Object.fromEntries(entries) };
}

const types = Object.fromEntries(Object.entries(MESSAGES).map(([name, fields]) => [name, messageType(fields)]));
for (const signature of Object.values(SERVICES).flatMap(Object.values<string>)) {
  const reply = /(\w+)\[\]$/.exec(signature)?.[1];
  if (reply) types[`Each${reply}`] = messageType(`1 messages ${reply}[]`);
}
const loaded = fromJSON({ nested: types }, { longs: String, defaults: true });

export function codec(name: string): MessageTypeDefinition<object, object> {
  return loaded[name] as MessageTypeDefinition<object, object>;
}

export interface Method extends MethodDefinition<object, object> {
  name: string;
  /** Whether the reply holds one message for each node. */
  perNode: boolean;
}

export const METHODS: Method[] = Object.entries(SERVICES).flatMap(([service, methods]) =>
  Object.entries(methods).map(([name, signature]) => {
    const [, requestStream, request = '', responseStream, reply = '', perNode] =
      /^(stream )?(\w+) -> (stream )?(\w+)(\[\])?$/.exec(signature) ?? [];
    const [requestType, responseType] = [codec(request), codec(perNode ? `Each${reply}` : reply)];
    return {
      name,
      path: `/${service}/${name}`,
      perNode: Boolean(perNode),
      requestStream: Boolean(requestStream),
      responseStream: Boolean(responseStream),
      requestSerialize: requestType.serialize,
      requestDeserialize: requestType.deserialize,
      responseSerialize: responseType.serialize,
      responseDeserialize: responseType.deserialize,
    };
  }),
);
