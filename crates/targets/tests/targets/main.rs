mod commands;
mod connections;
mod http;
mod node;
mod queues;
mod tls;
