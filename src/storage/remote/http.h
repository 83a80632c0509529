#pragma once

// One HTTP request through libcurl, over a connection that is kept for the next. It follows no
// redirect, since libcurl would pass some secrets on to the other host.

#include <map>
#include <string>
#include <vector>

#include "storage/range_source.h"

namespace stoker {

/// The authorities that a server's certificate must lead to.
struct Trust {
  std::string file;
  std::string folder;
  /// This file is tried if the folder does not vouch for a server.
  std::string second_choice{};

  /// Those that the environment names, or else the system's.
  static Trust from_environment();
};

struct HttpReply {
  long status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  /// Empty if a receiver took it.
  std::string body;
  /// The whole URL that a redirect leads to.
  std::string redirect;

  bool is_success() const { return status / 100 == 2; }
  /// Empty if there is none.
  std::string header(const std::string& name) const;
};

struct HttpRequest {
  std::string url{};
  std::string method = "GET";
  /// Lines such as "Range: bytes=0-9".
  std::vector<std::string> headers{};
  std::string body{};
  Trust trust{};
  /// For the services of the machine itself, which are asked briefly and never through a proxy.
  bool is_local_service = false;
  /// If true, a reply with a status of 2xx is dropped after its headers.
  bool wants_no_body = false;
  /// If set, this sees the headers of a reply with a status of 2xx, and may throw. It returns where
  /// the body goes, or null to have it in the reply.
  std::function<Receiver*(const HttpReply&)> on_success{};
};

/// Throws TransientFailure if the connection fails or stalls, and ReadError if that cannot pass. A
/// message names no more of the URL than its host.
HttpReply send(const HttpRequest& request, const Attempt& attempt);

/// Throws TransientFailure if the status says that the server is busy or has failed.
void throw_if_transient(const HttpReply& reply);

}  // namespace stoker
