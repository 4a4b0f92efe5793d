#pragma once

#include <cstdint>

#include "headgate/flow/pool.hpp"

namespace headgate::flow {

struct Link {
  Index previous;
  Index next;
};

/// Records of a pool in the order of their arrival. `links` has an element for each record.
struct List {
  Index front = none;
  Index back = none;
  uint32_t size = 0;

  void push_back(Link* links, Index index) {
    links[index] = {back, none};
    (back == none ? front : links[back].next) = index;
    back = index;
    ++size;
  }

  void remove(Link* links, Index index) {
    const auto [previous, next] = links[index];
    (previous == none ? front : links[previous].next) = next;
    (next == none ? back : links[next].previous) = previous;
    --size;
  }
};

}  // namespace headgate::flow
