package loader

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"

	"verbatim/internal/gguf"
	"verbatim/internal/vision"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

const (
	// Encoded pictures are kept up to so many tokens or bytes, whichever is less.
	keptRows, keptRowBytes = 32768, 256 << 20
	// usualPictureTokens is the engine's largest bound for projectors that follow a picture's size.
	usualPictureTokens = 4096
)

// addons are the bytes that a model's projector, adapters and draft model take. The first two come from the files'
// headers, since only the newest engine has a dry run for them.
type addons struct {
	projector, adapters, draft, encodings int64
	projectorOnCPU                        bool
}

// addTo counts them as scratch memory, which is what stays whole wherever layers go.
func (a addons) addTo(cost *budget.Cost, onGPU bool) {
	cost.HostCompute += a.encodings
	withModel, withProjector := &cost.HostCompute, &cost.HostCompute
	if onGPU {
		withModel = &cost.GPUCompute
	}
	if onGPU && !a.projectorOnCPU {
		withProjector = &cost.GPUCompute
	}
	*withModel += a.adapters + a.draft
	*withProjector += a.projector
}

// inspectAddons checks their files before anything is loaded.
func (p *Plan) inspectAddons() error {
	for _, adapter := range p.settings.Adapters {
		file, err := gguf.Read(adapter.Path)
		switch {
		case err != nil:
			return fmt.Errorf("--lora: %q %w", adapter.Path, err)
		case file.Text("adapter.type") != "lora":
			return fmt.Errorf("--lora: %q is not a LoRA adapter", adapter.Path)
		case file.Text("general.architecture") != p.info.Architecture:
			return fmt.Errorf("--lora: %q is for the architecture %.40q, and the model's is %s", adapter.Path, file.Text("general.architecture"), p.info.Architecture)
		case file.Metadata["adapter.alora.invocation_tokens"].Len > 0:
			return fmt.Errorf("--lora: %q is an activated adapter, which applies only after certain tokens; this server applies one to all", adapter.Path)
		}
		p.addons.adapters += tensorBytes(file)
	}
	return p.withoutFoundProjector(p.inspectProjector())
}

func (p *Plan) inspectProjector() error {
	settings := &p.settings.Projector
	path := settings.File(p.info)
	if path == "" {
		return nil
	}
	file, err := gguf.Read(path)
	if err != nil {
		return fmt.Errorf("--mmproj: %q %w", path, err)
	}
	if !file.Sees() {
		return fmt.Errorf("--mmproj: %q is not a projector for pictures", path)
	}
	p.addons.projector = tensorBytes(file) + scratchBytes(file, settings.MaxTokens)
	p.addons.encodings = min(keptRows*4*int64(p.info.Width), keptRowBytes)
	p.addons.projectorOnCPU = settings.OnCPU
	return nil
}

func tensorBytes(file *gguf.File) (bytes int64) {
	for _, tensor := range file.Tensors {
		bytes += tensor.Bytes
	}
	return bytes
}

// scratchBytes estimates what encoding the largest tile takes: for each patch, a few rows of the encoder's two widths.
func scratchBytes(file *gguf.File, maxTokens int) int64 {
	size := func(name string) int64 {
		value, _ := file.Int("clip.vision." + name)
		return min(max(0, value), 1<<15)
	}
	patches := 4 * int64(cmp.Or(max(0, maxTokens), usualPictureTokens))
	switch cmp.Or(file.Text("clip.projector_type"), file.Text("clip.vision.projector_type")) {
	case "gemma3", "idefics3", "internvl", "llama4", "mlp", "resampler": // whose tiles have one size
		side := size("image_size") / max(1, size("patch_size"))
		patches = side * side
	}
	return patches * 4 * (size("feed_forward_length") + 4*size("embedding_length"))
}

// withoutFoundProjector lets a model go on without a projector that has failed, unless the user has named that.
func (p *Plan) withoutFoundProjector(err error) error {
	if err == nil || p.settings.Projector.Named != "" {
		return err
	}
	slog.Warn("the model reads only text, since its projector cannot be used", "error", err)
	p.settings.Projector.Off = true
	p.addons = addons{adapters: p.addons.adapters, draft: p.addons.draft}
	return nil
}

func (p *Plan) loadProjector(m *Model) (err error) {
	settings := &p.settings.Projector
	context, generates := m.engine.(*llama.Context)
	path := settings.File(p.info)
	if !generates || path == "" {
		return nil
	}
	m.projector, err = context.NewProjector(llama.ProjectorOptions{
		Path: path, OnCPU: settings.OnCPU, MinTokens: settings.MinTokens, MaxTokens: settings.MaxTokens,
	})
	if err != nil {
		return err
	}
	// A picture's tokens spell this too, so the cache's key need not, and prompts of text outlast a change of projector.
	identity, err := identityOf(path)
	options := m.projector.Options()
	m.pictures = vision.NewReader(m.projector, fmt.Sprint(identity, max(0, options.MinTokens), max(0, options.MaxTokens)))
	return err
}

// identityOf knows a file as cacheKeys does.
func identityOf(path string) (string, error) {
	hash := sha256.New()
	_, err := identify(hash, hash, path)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
