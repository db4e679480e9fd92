package loader

import (
	"fmt"
	"log/slog"

	"verbatim/internal/config"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/runtime/llama"
)

const (
	// A draft model reads only the end of each sequence. Its slots share draftCells, within these bounds for each.
	draftCells, leastDraftWindow, mostDraftWindow = 4096, 256, 2048
	// draftBatch bounds how long streams wait while it catches up with a prompt.
	draftBatch = 64
)

// inspectDraft checks the draft model's file, and measures it by a dry run.
func (p *Plan) inspectDraft() (err error) {
	path := p.settings.DraftPath
	if path == "" || p.info.Kind != models.Generative {
		return nil
	}
	if p.draftInfo, err = models.Inspect(path); err != nil {
		return fmt.Errorf("--model-draft: %w", err)
	}
	if p.draftInfo.Kind != models.Generative {
		return fmt.Errorf("--model-draft: %q does not generate text", path)
	}
	options := modelOptions(&p.settings, p.draftInfo)
	options.DryRun = true
	model, err := llama.Load(p.draftInfo.Files[0], options)
	if err != nil {
		return fmt.Errorf("--model-draft: %w", err)
	}
	defer model.Close()
	context, err := model.NewContext(draftContextOptions(&p.settings))
	if err != nil {
		return fmt.Errorf("--model-draft: %w", err)
	}
	defer context.Close()
	host, _ := context.Footprint()
	p.addons.draft = host.Weights + host.Cache + host.Compute
	return nil
}

func draftContextOptions(s *config.Model) llama.ContextOptions {
	window := min(max(draftCells/s.Parallel, leastDraftWindow), mostDraftWindow)
	return llama.ContextOptions{Cells: window * s.Parallel, Slots: s.Parallel, BatchSize: draftBatch, Threads: threads(s), PreferFlash: true}
}

// loadDraft puts the draft model whole on the main GPU, if the model uses any.
func (p *Plan) loadDraft(m *Model) (err error) {
	context, generates := m.engine.(*llama.Context)
	if !generates || p.draftInfo == nil {
		return nil
	}
	if shape := context.Shape(); shape.Rewind == runtime.RewindNever && shape.Snapshots == 0 {
		slog.Warn("the draft model is not used: a recurrent model can drop drafts only on an added engine, and with memory to spare")
		return nil
	}
	options := modelOptions(&p.settings, p.draftInfo)
	if p.GPULayers > 0 {
		options.GPUs = p.gpus[p.mainGPU:][:1]
		options.Split = []float32{1}
		options.GPULayers = len(p.draftInfo.Layers) + 1
	}
	if m.draftWeights, err = llama.Load(p.draftInfo.Files[0], options); err == nil {
		m.draft, err = context.NewDraft(m.draftWeights, draftContextOptions(&p.settings))
	}
	if err != nil {
		return fmt.Errorf("--model-draft: %q cannot be used: %w", p.settings.DraftPath, err)
	}
	return nil
}
