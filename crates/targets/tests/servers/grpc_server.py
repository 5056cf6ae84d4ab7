"""Serves billing.proto with grpcio on loopback: PORT DESCRIPTOR_SET v1|v1alpha|none [CA CERTIFICATE KEY]."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_reflection.v1alpha import reflection, reflection_pb2

port, descriptor_set, reflection_version, *tls_files = sys.argv[1:]
pool = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString(Path(descriptor_set).read_bytes()).file:
    pool.Add(file)
Invoice = message_factory.GetMessageClass(pool.FindMessageTypeByName("billing.Invoice"))


def echo(invoice, context):
    return invoice.SerializeToString()


def metadata(invoice, context):
    labels = dict(context.invocation_metadata(), deadline=str(round(context.time_remaining(), -2)))
    return Invoice(labels=labels).SerializeToString()


def fail(invoice, context):
    context.abort(next(code for code in grpc.StatusCode if code.value[0] == invoice.id), invoice.customer)


def hang(invoice, context):
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait()
    return b""


def garble(invoice, context):
    if invoice.customer == "huge":
        return Invoice(customer="x" * (5 << 20)).SerializeToString()
    if invoice.customer == "cut":
        return invoice.SerializeToString()[:-1]
    reply = b""
    for _ in range(2000):
        reply = bytes([0x32, len(reply) & 0x7F | 0x80, len(reply) >> 7]) + reply
    return reply


server = grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_send_message_length", -1)])
methods = {
    method.__name__.title(): grpc.unary_unary_rpc_method_handler(method, Invoice.FromString)
    for method in (echo, metadata, fail, hang, garble)
}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("billing.Billing", methods)])
if reflection_version != "none":
    info = grpc.stream_stream_rpc_method_handler(
        reflection.ReflectionServicer(["billing.Billing"], pool).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    name = f"grpc.reflection.{reflection_version}.ServerReflection"
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": info})])
if tls_files:
    ca, certificate, key = (Path(file).read_bytes() for file in tls_files)
    server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([(key, certificate)], ca, True))
else:
    server.add_insecure_port(f"127.0.0.1:{port}")
server.start()
print("serving", flush=True)
server.wait_for_termination()
