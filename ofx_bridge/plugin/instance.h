// One node in a project: its values, clips and messages, and the actions that need no pixels.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "host.h"
#include "manifest.h"

struct Clip {
    ofx::Handle handle = nullptr;
    Properties properties;

    bool connected() const { return handle && properties.integer(ofx::kImageClipPropConnected); }
};

struct Frames {
    double first, last;
};

class Instance {
  public:
    Instance(const Node& node, ofx::Handle effect);
    ~Instance();

    const Node& node;
    const ofx::Handle effect;
    const std::string id;
    // Counts the times that what was read is known to be stale. At 0, what other instances have read may serve too.
    std::atomic<int> generation{0};
    std::atomic<bool> has_rendered{false};

    Clip clip(const std::string& name) const;
    // The source's, if the host gives a range that holds this time.
    std::optional<Frames> frames(ofx::Time time) const;
    // A request that names the node and holds each of its values.
    Record request(const std::string& kind, ofx::Time time);
    // False for a thumbnail, which must cost no more than its own frame.
    bool may_read_other_frames() const;
    // How many frames on each side the node reads, with the values of this request.
    double reach_frames(const Record& request) const;
    bool aborted() const { return host.effects->abort(effect); }

    // An error is shown once, until it is cleared: some hosts open a dialog for each.
    void show_error(const std::string& text);
    void clear_error();
    void log(const std::string& text) const;

    void changed(Properties arguments);
    void clip_preferences(Properties results) const;
    void regions_of_interest(ofx::Time time, Properties results) const;
    void frames_needed(ofx::Time time, Properties results);

  private:
    ofx::Handle parameter(const Record& declared) const;
    std::string value(const Record& declared, ofx::Time time);
    void set(const Record& declared, const std::string& text) const;

    std::mutex reading_, showing_;
    std::string error_;
};
