#include "shale/remote/client/fetch.h"

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Cuts pieces at page boundaries, so that none spans more than `limit` bytes of
// whole pages.
std::vector<Piece> Split(const std::vector<Piece>& pieces, uint64_t limit) {
  std::vector<Piece> parts;
  parts.reserve(pieces.size());
  for (Piece rest : pieces) {
    while (rest.size > 0) {
      Piece& part = parts.emplace_back(rest);
      part.size =
          std::min<uint64_t>(rest.size, limit - rest.offset % kPageSize);
      rest.offset += part.size;
      rest.out += part.size;
      rest.size -= part.size;
    }
  }
  return parts;
}

Span SpanOf(const Piece& piece) {
  const auto begin = static_cast<uint32_t>(piece.offset % kUnitSize);
  return {begin, begin + piece.size};
}

// Delivers a piece from its copy, and lists each run of pages that held magic.
void Deliver(const Piece& piece, const char* copy, uint64_t unit_length,
             uint64_t magic, std::vector<Piece>* missing) {
  const Span wanted = SpanOf(piece);
  memcpy(piece.out, copy + wanted.begin % kWordSize, piece.size);
  const PageSet pages = FindMagicPages(copy, wanted, unit_length, magic);
  bool in_run = false;
  for (uint32_t at = wanted.begin; at < wanted.end;) {
    const uint32_t size =
        std::min<uint32_t>(wanted.end - at, kPageSize - at % kPageSize);
    const bool lost = pages[at / kPageSize];
    if (lost && in_run) {
      missing->back().size += size;
    } else if (lost) {
      const uint32_t skip = at - wanted.begin;
      missing->push_back({piece.offset + skip, size, piece.out + skip,
                          piece.request, /*magic_miss=*/true});
    }
    in_run = lost;
    at += size;
  }
}

// One round trip for the pieces from `*next` on, or as many as fit. The caller
// holds a pass, under which it found `link` to be the pool's.
void FetchBatch(const Link& link, const Link::Lane& lane, const OpenFile& file,
                const std::vector<Piece>& pieces, Deadline deadline,
                size_t* next, std::vector<Piece>* missing) {
  std::array<PoolRead, kMaxPoolReads> reads;
  std::array<const Piece*, kMaxPoolReads> batch;
  size_t count = 0;
  size_t bytes = 0;
  for (; *next < pieces.size() && count < kMaxPoolReads; ++*next) {
    const Piece& piece = pieces[*next];
    const Placement placement = file.placements[piece.unit()].load();
    if (placement == kNotResident) {
      missing->push_back(piece);
      continue;
    }
    const Span span =
        CheckableSpan(SpanOf(piece), UnitLength(file.size, piece.unit()));
    if (bytes + span.size() > kMaxPoolReadBytes) {
      break;
    }
    bytes += span.size();
    reads[count] = {SlotOffset(placement) + span.begin, span.size()};
    batch[count++] = &piece;
  }
  const char* copy = nullptr;
  if (count > 0) {
    lane->Check(lane->stream().ReadPool(reads.data(), count, deadline, &copy))
        .PermitUncheckedError();
  }
  for (size_t i = 0; i < count; ++i) {
    if (lane->broken()) {
      missing->push_back(*batch[i]);
    } else {
      Deliver(*batch[i], copy, UnitLength(file.size, batch[i]->unit()),
              link.welcome().magic, missing);
      copy += reads[i].size;
    }
  }
}

// Calls `use` with the pool's link and one of its lanes, under a pass. Returns
// false if there is no such pair, or if the lane broke.
template <typename Use>
bool WithPoolLane(Core& core, bool bulk, Deadline deadline, Use use) {
  {
    // The pass keeps the link alive, and outlasts the lane.
    const ReadGate::Pass pass(core.gate());
    Link* link = core.pool_link();
    if (link == nullptr || link->welcome().access != PoolAccess::kMagic) {
      return false;
    }
    Link::Lane lane;
    if (link->TryBorrow(bulk, &lane)) {
      use(*link, lane);
      return !lane->broken();
    }
  }
  // Dialling or waiting must not hold up the refresher, so it precedes a pass.
  const std::shared_ptr<Link> link = core.CurrentLink();
  Link::Lane lane;
  if (link == nullptr || link->welcome().access != PoolAccess::kMagic ||
      !link->Borrow(bulk, deadline, &lane).ok()) {
    return false;
  }
  const ReadGate::Pass pass(core.gate());
  if (core.pool_link() != link.get()) {
    return false;
  }
  use(*link, lane);
  return !lane->broken();
}

// The pieces [first, first + count) fit in one request.
struct Batch {
  size_t first = 0;
  size_t count = 0;
  size_t bytes = 0;
};

std::vector<Batch> Pack(const std::vector<Piece>& pieces) {
  std::vector<Batch> batches;
  uint64_t padded = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const uint64_t cost = Range{pieces[i].offset, pieces[i].size}.PaddedSize();
    if (batches.empty() || batches.back().count == kMaxRangesPerRead ||
        padded + cost > kMaxDataSize) {
      batches.push_back({i, 0, 0});
      padded = 0;
    }
    padded += cost;
    ++batches.back().count;
    batches.back().bytes += pieces[i].size;
  }
  return batches;
}

// Runs the batches from `*done` on, several in flight at a time.
IOStatus Transfer(const Link::Lane& lane, ReadRequest* request,
                  const std::vector<Piece>& pieces,
                  const std::vector<Batch>& batches, Deadline deadline,
                  size_t* done) {
  for (size_t sent = *done; *done < batches.size(); ++*done) {
    for (; sent < std::min(batches.size(), *done + kMaxPipelinedRequests);
         ++sent) {
      request->ranges.clear();
      for (size_t i = 0; i < batches[sent].count; ++i) {
        const Piece& piece = pieces[batches[sent].first + i];
        request->ranges.push_back({piece.offset, piece.size});
      }
      SHALE_REMOTE_TRY(lane->SendRequest(*request, deadline));
    }
    const Batch& batch = batches[*done];
    Slice body;
    const IOStatus s = lane->ReceiveReply(batch.bytes, deadline, &body);
    if (!s.ok()) {
      // Replies that are still due would confuse the lane's next user.
      return sent > *done + 1 ? lane->Check(s) : s;
    }
    for (size_t i = batch.first; i < batch.first + batch.count; ++i) {
      SHALE_REMOTE_TRY(
          lane->ReceiveData(pieces[i].out, pieces[i].size, deadline));
    }
  }
  return IOStatus::OK();
}

}  // namespace

void FetchUnlessMagic(Core& core, const OpenFile& file, bool bulk,
                      Deadline deadline, std::vector<Piece>* pieces) {
  // What a mapped pool has lost stays whole for its RPC.
  if (std::none_of(pieces->begin(), pieces->end(), [&](const Piece& piece) {
        return !piece.magic_miss &&
               file.placements[piece.unit()].load() != kNotResident;
      })) {
    return;
  }
  const std::vector<Piece> parts =
      Split(*pieces, kMaxPoolReadBytes - kPageSize);
  pieces->clear();
  size_t next = 0;
  const auto fetch = [&](const Link& link, const Link::Lane& lane) {
    FetchBatch(link, lane, file, parts, deadline, &next, pieces);
  };
  while (next < parts.size() && WithPoolLane(core, bulk, deadline, fetch)) {
  }
  pieces->insert(pieces->end(), parts.begin() + static_cast<ptrdiff_t>(next),
                 parts.end());
}

IOStatus FetchByRpc(Core& core, const OpenFile& file, bool bulk,
                    Deadline deadline, const std::vector<Piece>& pieces) {
  const std::vector<Piece> parts = Split(pieces, kMaxDataSize);
  const std::vector<Batch> batches = Pack(parts);
  ReadRequest request{file.ref, bulk, {}};
  size_t done = 0;
  const auto start = Clock::now();
  IOStatus s = core.Retry(deadline, [&](Link& link) {
    Link::Lane lane;
    SHALE_REMOTE_TRY(link.Borrow(bulk, deadline, &lane));
    return Transfer(lane, &request, parts, batches, deadline, &done);
  });
  core.counters().read_latency.AddSince(start);
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
