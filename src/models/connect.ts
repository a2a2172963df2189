import { WeirError } from '../base/errors.ts';
import type { Backend, Surroundings, Target } from './backend.ts';
import { type Directory, providerNamed, SERVICES } from './naming.ts';
import { connectOpenAi } from './openai.ts';

/** Loads only the provider that is needed. */
export async function connect(target: Target, around: Surroundings): Promise<Backend> {
  const { type, api_key, base_url, headers } = target.provider;
  const service = SERVICES[type];
  if (service && !api_key && !headers && base_url === service.url) {
    throw new WeirError('setup', `The provider "${target.prefix}" needs a key. Set ${target.keySetting}.`);
  }
  if (service && target.model === undefined) {
    throw new WeirError('setup', `Name one of the provider's models, as in --model ${target.prefix}/MODEL.`);
  }
  switch (type) {
    case 'openai':
    case 'openai-compatible':
      return connectOpenAi(target, around);
    case 'ollama':
      return (await import('./ollama.ts')).connectOllama(target, around);
    case 'anthropic':
    case 'google':
      return (await import('./sdk-services.ts')).connectSdkService(target, around);
    case 'asksage':
      return (await import('./asksage.ts')).connectAskSage(target, around);
    case 'embedded':
      return (await import('./embedded.ts')).connectEmbedded(target, around);
  }
}

/** With no model named: a chat model in a running Ollama, else the embedded one. Never a hosted model. */
export async function defaultTarget(directory: Directory, around: Surroundings): Promise<Target> {
  const ollama = providerNamed('ollama', directory);
  if (ollama?.provider.type === 'ollama') {
    const { chooseOllamaModel } = await import('./ollama.ts');
    const model = await chooseOllamaModel(ollama, around).catch(() => undefined);
    if (model) return { ...ollama, model };
  }
  const embedded = providerNamed('embedded', directory);
  return embedded?.provider.type === 'embedded'
    ? embedded
    : { prefix: 'embedded', provider: { type: 'embedded' }, keySetting: '' };
}
