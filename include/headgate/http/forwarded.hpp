#pragma once

#include "headgate/base/address.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

/// The client behind `peer`: the rightmost address in all X-Forwarded-For lines that is not
/// trusted, or the leftmost if all are. Ports and brackets are dropped. An entry that is no
/// address ends the walk at the hop that reported it. An untrusted peer is itself the client.
base::Address forwarded_client(const RequestHead& head, base::Address peer,
                               const base::PrefixSet& trusted);

}  // namespace headgate::http
